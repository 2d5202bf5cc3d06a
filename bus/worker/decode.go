package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	exactjson "github.com/segmentio/encoding/json"

	"github.com/toolbus/toolbus/schemas"
)

// exactFlags make keys match fields in case too, which is why this package has a JSON library of its own. With
// encoding/json, the key "Path", which policy never looked at, would fill the field "path".
const exactFlags = exactjson.DontMatchCaseInsensitiveStructFields | exactjson.UseNumber

// maxZeroFractions bounds the work of finding out which numbers such as 2.0 belong to integer fields.
const maxZeroFractions = 64

// zeroFraction matches a string, so as to skip it, or else a number, with any fraction of only zeros as a group.
var zeroFraction = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+(\.0+)[^\deE]|[\d.eE+]+`)

// Decode reads arguments as policy read them: a key fills a field only if the case matches, and a number in an "any"
// becomes a [json.Number], with all its digits. As in JSON Schema, 2.0 is an integer. A planner uses it for the
// request's earlier calls. Its error is fit to be the call's own.
func Decode[In any](arguments json.RawMessage) (In, error) { return decode[In](arguments, exactFlags) }

func decode[In any](arguments json.RawMessage, flags exactjson.ParseFlags) (In, error) {
	in, err := parse[In](arguments, flags)
	if err == nil {
		return in, nil
	}
	var fractions [][]int
	for _, match := range zeroFraction.FindAllSubmatchIndex(arguments, -1) {
		if match[2] >= 0 {
			fractions = append(fractions, match[2:4])
		}
	}
	if len(fractions) == 0 || len(fractions) > maxZeroFractions {
		return in, err
	}
	// Blank out every such fraction, then put back each whose field can take it, so that those keep their digits.
	trial := bytes.Clone(arguments)
	blank := func(at []int) { copy(trial[at[0]:at[1]], strings.Repeat(" ", at[1]-at[0])) }
	for _, at := range fractions {
		blank(at)
	}
	for _, at := range fractions {
		copy(trial[at[0]:at[1]], arguments[at[0]:at[1]])
		if _, err := parse[In](trial, flags); err != nil {
			blank(at)
		}
	}
	return parse[In](trial, flags)
}

func parse[In any](arguments json.RawMessage, flags exactjson.ParseFlags) (In, error) {
	var in In
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	rest, err := exactjson.Parse(arguments, &in, flags)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return in, schemas.Errorf(schemas.CodeInvalidArguments, "%s does not fit the tool's type %s", mismatch.Field, mismatch.Type)
	}
	if err != nil {
		return in, schemas.Errorf(schemas.CodeInvalidArguments, "%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(rest) > 0 {
		return in, schemas.Errorf(schemas.CodeInvalidArguments, "there is more after the arguments' JSON object")
	}
	return in, nil
}
