package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	fastjson "github.com/goccy/go-json"

	"github.com/toolbus/toolbus/schemas"
)

// UnmarshalStrict decodes a request, and refuses an unknown field by name. Its error is a *schemas.Error.
func UnmarshalStrict(data []byte, request any) error {
	if !utf8.Valid(data) {
		return schemas.Errorf(schemas.CodeInvalidRequest, "the request is not UTF-8")
	}
	fast := fastjson.NewDecoder(bytes.NewReader(data))
	fast.DisallowUnknownFields()
	if fast.Decode(request) == nil && fast.InputOffset() == int64(len(bytes.TrimRight(data, " \t\r\n"))) {
		return nil
	}
	// A request that was refused is decoded again by encoding/json, whose errors name the cause.
	reflect.ValueOf(request).Elem().SetZero()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(request); err != nil {
		return schemas.Errorf(schemas.CodeInvalidRequest, "%s", describe(err))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return schemas.Errorf(schemas.CodeInvalidRequest, "there is more after the request's JSON object")
	}
	return nil
}

// describe words a decoding error without Go's type names.
func describe(err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field
		if field == "" {
			field = "the request"
		}
		return field + " must be " + jsonKind(mismatch.Type) + ", got " + mismatch.Value
	}
	if message, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return "unknown field " + message
	}
	return "the request is not valid JSON: " + strings.TrimPrefix(err.Error(), "json: ")
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
