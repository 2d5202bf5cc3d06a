package transcript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/toolbus/toolbus/bus"
)

const schemaDir = "../../../../schemas/"

var answerSchemas = map[string]string{bus.CallPlan: "Plan", bus.CallInvoke: "Answer"}

func routeOf(subject string) bus.Route {
	name, _ := bus.Sender(subject)
	for _, route := range bus.Routes() {
		if route.Subject(name) == subject {
			return route
		}
	}
	panic("no verb has the subject " + subject)
}

// dataSchemas has what the AsyncAPI document says of each CloudEvent type's data.
var dataSchemas = sync.OnceValue(func() map[string]string {
	var document struct {
		Components struct {
			Messages map[string]struct {
				Payload struct {
					AllOf []struct {
						Properties struct{ Data map[string]string }
					} `yaml:"allOf"`
				}
			}
		}
	}
	text, err := os.ReadFile(schemaDir + "asyncapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &document)
	}
	if err != nil {
		panic(err)
	}
	names := map[string]string{}
	for kind, message := range document.Components.Messages {
		if parts := message.Payload.AllOf; len(parts) == 2 {
			names[kind] = strings.TrimSuffix(path.Base(parts[1].Properties.Data["$ref"]), ".json")
		}
	}
	return names
})

func dataSchema(eventType string) string { return dataSchemas()[eventType] }

// compiled has the schemas as read from their files, which is how a client's tools would.
var compiled = sync.OnceValue(func() map[string]*jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.AssertContent()
	byName := map[string]*jsonschema.Schema{}
	files, _ := filepath.Glob(schemaDir + "json/*.json")
	for _, file := range files {
		byName[strings.TrimSuffix(filepath.Base(file), ".json")] = compiler.MustCompile(file)
	}
	return byName
})

func validate(name string, value json.RawMessage) error {
	schema := compiled()[name]
	if schema == nil {
		return fmt.Errorf("there is no schema named %q", name)
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return err
	}
	return schema.Validate(instance)
}
