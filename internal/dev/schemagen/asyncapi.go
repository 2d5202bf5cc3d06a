package main

import (
	"bytes"
	"cmp"
	"regexp"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.yaml.in/yaml/v3"
)

const overview = `The subjects on which the toolbus daemon runs an agent's tool calls. Operations are the daemon's own.

Everything that the daemon sends is a CloudEvent 1.0 in structured JSON. What it receives is shown as bare data, and may
also be the data of a CloudEvent in structured or binary mode.`

var (
	parameterForm = regexp.MustCompile(`{(\w+)}`)
	parameters    = map[string]string{
		"name":     "The name of an identity: the sender of a request, the worker of a call, or the agent of an event.",
		"instance": "The instance id that the worker announced.",
		"session":  "The session id, with each byte outside [A-Za-z0-9_-] written =XX.",
		"batch":    "The batch id, escaped like the session id.",
	}
)

type node = map[string]any

func ref(path string) node { return node{"$ref": path} }

type document struct {
	AsyncAPI   string `yaml:"asyncapi"`
	Info       node   `yaml:"info"`
	Servers    node   `yaml:"servers"`
	Channels   node   `yaml:"channels"`
	Operations node   `yaml:"operations"`
	Components struct {
		Messages        node `yaml:"messages"`
		Parameters      node `yaml:"parameters"`
		SecuritySchemes node `yaml:"securitySchemes"`
	} `yaml:"components"`
}

func asyncAPI(d docs, exchanges []exchange) ([]byte, error) {
	doc := document{
		AsyncAPI: "3.1.0",
		Info:     node{"title": "toolbus", "version": "1", "description": overview},
		Servers: node{"local": node{
			"host": "127.0.0.1:4222", "protocol": "nats", "security": []node{ref("#/components/securitySchemes/identity")},
		}},
		Channels: node{}, Operations: node{},
	}
	doc.Components.Messages, doc.Components.Parameters = node{}, node{}
	doc.Components.SecuritySchemes = node{"identity": node{"type": "userPassword", "description": "An identity's name and token."}}
	for name, description := range parameters {
		doc.Components.Parameters[name] = node{"description": description}
	}
	for _, e := range exchanges {
		doc.addChannel(e.name, e.address, e.first)
		operation := node{"action": "send", "channel": ref("#/channels/" + e.name), "description": d.comment(e.first.data, "")}
		replies := []message{e.reply}
		if e.inbound {
			operation["action"], replies = "receive", append(replies, rejection)
		}
		if e.reply.data != nil {
			doc.addChannel(e.name+".replies", "", replies...)
			operation["reply"] = node{"channel": ref("#/channels/" + e.name + ".replies")}
		}
		doc.Operations[e.name] = operation
	}
	out := bytes.NewBufferString("# Generated from the Go types by \"make generate\". Do not edit.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(doc), encoder.Close())
	return out.Bytes(), err
}

// addChannel takes an empty address for a request's reply subject, which is known only when the request is sent.
func (doc document) addChannel(name, address string, messages ...message) {
	carried, named := node{}, node{}
	for _, m := range messages {
		id := doc.addMessage(m)
		carried[id] = ref("#/components/messages/" + id)
	}
	channel := node{"address": address, "messages": carried}
	if address == "" {
		channel["address"] = nil
	}
	for _, match := range parameterForm.FindAllStringSubmatch(address, -1) {
		named[match[1]] = ref("#/components/parameters/" + match[1])
		channel["parameters"] = named
	}
	doc.Channels[name] = channel
}

func (doc document) addMessage(m message) (id string) {
	data := ref("./json/" + m.data.Name() + ".json")
	if m.kind == "" {
		doc.Components.Messages[m.data.Name()] = node{"contentType": event.ApplicationJSON, "payload": data}
		return m.data.Name()
	}
	doc.Components.Messages[string(m.kind)] = node{
		"contentType": event.ApplicationCloudEventsJSON,
		"payload": node{"allOf": []node{
			ref("./json/Event.json"),
			{"properties": node{"type": node{"const": string(m.kind)}, "data": data}},
		}},
	}
	return string(m.kind)
}
