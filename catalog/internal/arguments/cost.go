package arguments

import (
	"errors"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A validation may take baseSteps, and stepsPerByte more for each byte of the arguments.
const (
	baseSteps    = 200_000
	stepsPerByte = 4
)

var errTooIntricate = errors.New("the arguments are too intricate to check against this schema: nest them less deeply")

// budget counts down the most pairs of schema and value that a validation may try. The validator cannot be
// interrupted, and where branches of a recursive schema share a property, its work doubles with each level of nesting.
type budget int

// spend counts the steps of validating a value, and reports whether the budget covers them. The schemas in applying are
// already being applied to this value, so a reference back to one of them costs nothing.
func (b *budget) spend(schema *jsonschema.Schema, value any, applying []*jsonschema.Schema) bool {
	if schema == nil || slices.Contains(applying, schema) {
		return true
	}
	if *b--; *b < 0 {
		return false
	}
	applying = append(applying, schema)
	direct := []*jsonschema.Schema{schema.Ref, schema.RecursiveRef, schema.Not, schema.If, schema.Then, schema.Else, nil}
	if schema.DynamicRef != nil {
		direct[len(direct)-1] = schema.DynamicRef.Ref
	}
	for _, group := range [...][]*jsonschema.Schema{direct, schema.AllOf, schema.AnyOf, schema.OneOf} {
		if !b.spendEach(group, value, applying) {
			return false
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if !isContainer(member) {
				continue
			}
			schemas := []*jsonschema.Schema{schema.Properties[key]}
			if schemas[0] == nil {
				schemas = otherSchemas([]*jsonschema.Schema{schema}, key)
			}
			if !b.spendEach(schemas, member, nil) {
				return false
			}
		}
	case []any:
		for i, element := range value {
			if isContainer(element) && !b.spendEach(elementSchemas([]*jsonschema.Schema{schema}, i), element, nil) {
				return false
			}
		}
	}
	return true
}

func (b *budget) spendEach(schemas []*jsonschema.Schema, value any, applying []*jsonschema.Schema) bool {
	for _, schema := range schemas {
		if !b.spend(schema, value, applying) {
			return false
		}
	}
	return true
}
