package examples

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// api is one provider's endpoint, as far as tools go.
type api struct {
	path string
	// read enforces the provider's rules on a request, and gives what the model would see of it.
	read func(body []byte) (seen, error)
	// write is the provider's response for a turn, of calls or else of text.
	write func(calls []toolCall, text string) any
}

type seen struct {
	tools   []string
	answers []answer
}

type toolCall struct{ id, name, arguments string }

type answer struct {
	text   string
	images [][]byte
}

type fields = map[string]any

// serve plays a model on loopback. It fails the test on any request that the provider would refuse.
func (a api) serve(t *testing.T, model func(seen) ([]toolCall, string)) (url string) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+a.path, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, err := a.read(body)
		if err != nil {
			t.Errorf("the provider would refuse the request: %v", err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(a.write(model(request)))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// decodeStrictly refuses unknown fields, as the providers do.
func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// toolRules are a provider's rules on tool definitions.
type toolRules struct {
	name          *regexp.Regexp
	most          int
	refusedAtRoot []string
	schema        func(fields) error
}

func (s *seen) declare(rules toolRules, name string, schema fields) error {
	switch {
	case !rules.name.MatchString(name):
		return fmt.Errorf("the tool name %q does not match %s", name, rules.name)
	case slices.Contains(s.tools, name):
		return fmt.Errorf("the tool name %q is repeated", name)
	case rules.most > 0 && len(s.tools) == rules.most:
		return fmt.Errorf("there are more than %d tools", rules.most)
	case schema["type"] != "object" || schema["properties"] == nil:
		return fmt.Errorf("%s: the schema must be an object with properties", name)
	}
	for _, keyword := range rules.refusedAtRoot {
		if schema[keyword] != nil {
			return fmt.Errorf("%s: the schema has %s at its root", name, keyword)
		}
	}
	if rules.schema != nil {
		if err := rules.schema(schema); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	s.tools = append(s.tools, name)
	return nil
}

func compilesAs2020(schema fields) error {
	if dialect, ok := schema["$schema"].(string); ok && !strings.Contains(dialect, "2020-12") {
		return errors.New("the schema must match draft 2020-12")
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:tool", schema); err != nil {
		return err
	}
	_, err := compiler.Compile("urn:tool")
	return err
}

func (a *answer) addImage(mimeType, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || http.DetectContentType(data) != mimeType {
		return fmt.Errorf("the image is not the %s that it says, in base64", mimeType)
	}
	a.images = append(a.images, data)
	return nil
}

// owed is the calls that wait for their results.
type owed []string

func (o *owed) settle(id string) error {
	if len(*o) == 0 || (*o)[0] != id {
		return fmt.Errorf("got a result for %q, but the calls that wait are %q", id, *o)
	}
	*o = (*o)[1:]
	return nil
}

func (o owed) none() error {
	if len(o) > 0 {
		return fmt.Errorf("the calls %q are not followed by their results", o)
	}
	return nil
}

func TestTheStandInsRefuseWhatTheProvidersDo(t *testing.T) {
	const plain = `{"type":"object","properties":{}}`
	for _, c := range []struct {
		api         api
		body, words string
	}{
		{chatAPI, `{"tools":[{"type":"function","function":{"name":"a.b","parameters":` + plain + `}}]}`, "does not match"},
		{chatAPI, `{"tools":[{"type":"function","function":{"name":"a","parameters":{"type":"object","properties":{"l":{"type":"array"}}}}}]}`, "items"},
		{chatAPI, `{"messages":[{"role":"assistant","tool_calls":[{"id":"1"}]},{"role":"user"}]}`, "not followed"},
		{responsesAPI, `{"tools":[{"type":"function","name":"a","parameters":` + plain + `}]}`, "strict"},
		{responsesAPI, `{"input":[{"type":"function_call_output","call_id":"1","output":"x"}]}`, "calls that wait"},
		{anthropicAPI, `{"tools":[{"name":"a","input_schema":{"type":"object","properties":{},"oneOf":[{}]}}]}`, "oneOf"},
		{anthropicAPI, `{"tools":[{"name":"a","input_schema":{"type":"object","properties":{"$top":{}}}}]}`, "property key"},
		{anthropicAPI, `{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1"}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":" "}]}]}]}`, "blank"},
		{geminiAPI, `{"tools":[{"functionDeclarations":[{"name":"a","parametersJsonSchema":{"$schema":"x","type":"object","properties":{}}}]}]}`, "$schema"},
		{geminiAPI, `{"contents":[{"role":"model","parts":[{"functionCall":{"name":"a"},"thoughtSignature":"eA=="}]},
			{"role":"user","parts":[{"functionResponse":{"name":"a","response":{"output":{"$ref":"x"}}}}]}]}`, "$ref"},
	} {
		if _, err := c.api.read([]byte(c.body)); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s gave %v, want an error with %q", c.body, err, c.words)
		}
	}
}
