package arguments

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemaURL is the base of a schema's relative references. Nothing is ever loaded from it.
const schemaURL = "toolbus:///schema"

var reference = regexp.MustCompile(`"\$(ref|dynamicRef|recursiveRef)"`)

// Schema is a compiled JSON Schema.
type Schema struct {
	root     *jsonschema.Schema
	maxDepth int
	// hasRefs says that the schema has references, and so may be recursive.
	hasRefs bool
}

// Compile reads a schema, which may refer only to itself. An empty one accepts any object.
// maxDepth limits the nesting of the schema, and of the arguments that it will check.
func Compile(raw []byte, maxDepth int) (*Schema, error) {
	if len(raw) == 0 {
		raw = []byte("{}")
	}
	if err := checkSyntax(raw); err != nil {
		return nil, err
	}
	document, err := (&parser{text: string(raw), maxDepth: maxDepth}).value(0)
	if err != nil {
		return nil, err
	}
	// Many schemas are written to an older draft and do not say so.
	var first error
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		root, err := compileAs(draft, document)
		if err == nil {
			return &Schema{root: root, maxDepth: maxDepth, hasRefs: reference.Match(raw)}, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, explainCompile(first)
}

func compileAs(draft *jsonschema.Draft, document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default reads files
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

func explainCompile(err error) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("it refers to %s, and a schema may refer only to itself", quote(strings.TrimPrefix(load.URL, "toolbus:///")))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return explain(invalid.Err)
	}
	return errors.New(strings.ReplaceAll(err.Error(), schemaURL, ""))
}

// TakesObjects reports whether the schema's type lets it describe arguments.
func (s *Schema) TakesObjects() bool { return takes(s.root, "object") }

func takes(schema *jsonschema.Schema, jsonType string) bool {
	return schema.Types == nil || slices.Contains(schema.Types.ToStrings(), jsonType)
}

// Check validates arguments, and returns them unwrapped. It removes each null that a model sent for an optional property
// that it meant to leave out. All else stays as it was written. The error is for the model to read.
func (s *Schema) Check(raw []byte) ([]byte, error) {
	raw, err := Unwrap(raw)
	if err != nil {
		return nil, err
	}
	p := parser{text: string(raw), maxDepth: s.maxDepth}
	value, err := p.value(0)
	if err != nil {
		return nil, err
	}
	var w walk
	if err := w.visit(value, []*jsonschema.Schema{s.root}, true); err != nil {
		return nil, err
	}
	if steps := budget(baseSteps + stepsPerByte*len(raw)); s.hasRefs && !steps.spend(s.root, value, nil) {
		return nil, errTooIntricate
	}
	if err := s.root.Validate(value); err != nil {
		return nil, explain(err)
	}
	if w.dropped {
		return p.withoutDropped(), nil
	}
	return raw, nil
}

// patternTimeout ends a match that backtracks without end, which then counts as no match.
const patternTimeout = 500 * time.Millisecond

// compilePattern prefers RE2, which runs in linear time. Look-arounds and back-references need the other engine.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		if compiled, err = regexp2.Compile(pattern, regexp2.ECMAScript); err != nil {
			return nil, err
		}
	}
	compiled.MatchTimeout = patternTimeout
	return backtracking{compiled}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(text string) bool {
	matched, err := b.Regexp.MatchString(text)
	return matched && err == nil
}
