// Package schemas is the toolbus wire: the data of every request, reply and event.
//
// Arguments, outputs and other values that toolbus only carries are [encoding/json.RawMessage], so that they keep
// their digits. The JSON Schemas and the AsyncAPI document beside this package are generated from these types.
package schemas
