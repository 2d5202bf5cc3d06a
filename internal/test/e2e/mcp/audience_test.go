package mcp

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

func TestContentForTheUserOnlyIsKeptFromTheModel(t *testing.T) {
	t.Parallel()
	r := start(t, allowed(object{"s": entry(scripted(t, "reply"))})).ready("s")
	const private = `{"type":"text","text":"pin 4711","annotations":{"audience":["user"]}}`
	reply := func(shared string, failed bool) string {
		both := object{"type": "text", "text": shared, "annotations": object{"audience": []string{"user", "assistant"}}}
		return encode(object{"result": object{"isError": failed, "content": []any{json.RawMessage(private), both}}})
	}
	told := func(name, arguments string) (string, schemas.Result) {
		message := `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"` + name + `","input":` + arguments + `}]}`
		batch := must(r.agent.Run(r.ctx, schemas.RunRequest{SessionID: "s", Format: schemas.FormatAnthropic, Message: json.RawMessage(message)}))
		text := encode(batch.Messages)
		if strings.Contains(text, "pin 4711") || !strings.Contains(text, "text for the user only") {
			t.Errorf("the model was told %.400s", text)
		}
		return text, batch.Results[0]
	}
	for _, failed := range []bool{false, true} {
		text, result := told("s__reply", reply("card sent", failed))
		contains(t, text, "card sent")
		contains(t, result, private)
		served := r.mcp(modern).send("tools/call", object{"name": "s__reply", "arguments": json.RawMessage(reply("sent", failed))})
		contains(t, string(served), `"annotations":{"audience":["user"]},"text":"pin 4711"`)
	}
	_, long := told("s__reply", reply(strings.Repeat("statement ", 20_000), false))
	told("read_result", encode(object{"ref": long.Ref}))
	told("read_result", encode(object{"ref": long.Ref, "block": 0}))
}
