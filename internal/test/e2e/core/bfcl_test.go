package core

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

// bfclRow is a question's tools or, in the other file, its answer: calls, each with the acceptable values of its arguments.
type bfclRow struct {
	ID       string
	Function []struct {
		Name, Description string
		Parameters        map[string]any
	}
	GroundTruth []map[string]json.RawMessage `json:"ground_truth"`
}

func readBFCL(t *testing.T, name string) (rows []bfclRow) {
	data, err := os.ReadFile(testenv.Data(t, "bfcl", name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var row bfclRow
		if err := json.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, row)
	}
	return rows
}

// bfclSchema puts JSON Schema's types in place of Python's.
func bfclSchema(schema map[string]any) map[string]any {
	if name, ok := map[any]string{"dict": "object", "float": "number", "tuple": "array"}[schema["type"]]; ok {
		schema["type"] = name
	} else if schema["type"] == "any" {
		delete(schema, "type")
	}
	properties, _ := schema["properties"].(map[string]any)
	for _, property := range properties {
		bfclSchema(property.(map[string]any))
	}
	if items, ok := schema["items"].(map[string]any); ok {
		bfclSchema(items)
	}
	return schema
}

// bfclArguments takes the first acceptable value of each argument that is not "leave it out", in the answer's own order
// and digits. It also returns them less their nulls.
func bfclArguments(t *testing.T, choices json.RawMessage) (arguments, withoutNulls string) {
	decoder := json.NewDecoder(bytes.NewReader(choices))
	var members []string
	for _, _ = decoder.Token(); decoder.More(); {
		key, _ := decoder.Token()
		var values []json.RawMessage
		if err := decoder.Decode(&values); err != nil {
			t.Fatal(err)
		}
		if values = slices.DeleteFunc(values, func(v json.RawMessage) bool { return string(v) == `""` }); len(values) == 0 {
			continue
		}
		var value bytes.Buffer
		if values[0][0] == '{' {
			inner, _ := bfclArguments(t, values[0])
			value.WriteString(inner)
		} else if err := json.Compact(&value, values[0]); err != nil {
			t.Fatal(err)
		}
		members = append(members, fmt.Sprintf("%q:%s", key, &value))
	}
	arguments = "{" + strings.Join(members, ",") + "}"
	members = slices.DeleteFunc(members, func(member string) bool { return strings.HasSuffix(member, ":null") })
	return arguments, "{" + strings.Join(members, ",") + "}"
}

func TestEveryBFCLBatchComesBackInOrderWithItsExactArguments(t *testing.T) {
	t.Parallel()
	questions, answers := readBFCL(t, "parallel.jsonl"), readBFCL(t, "parallel_answers.jsonl")
	legalName := func(row int, name string) string {
		return fmt.Sprintf("r%d_%s", row, strings.ReplaceAll(name, ".", "_"))
	}
	source := worker.NewSource("bfcl", "BFCL", "The tools of every row.")
	for row, question := range questions {
		for _, function := range question.Function {
			schema, err := json.Marshal(bfclSchema(function.Parameters))
			if err != nil {
				t.Fatal(err)
			}
			addEcho(source, worker.Tool{Name: legalName(row, function.Name), Description: function.Description, InputSchema: schema})
		}
	}
	d := daemontest.Start(t)
	d.Serve(source)
	client := d.Agent()

	calls := 0
	for row, answer := range answers {
		request := schemas.RunRequest{SessionID: "bfcl", BatchID: answer.ID}
		var want []string
		for i, truth := range answer.GroundTruth {
			for name, choices := range truth {
				sent, received := bfclArguments(t, choices)
				request.Calls = append(request.Calls, schemas.Call{ID: fmt.Sprint("call_", i), Name: legalName(row, name), Arguments: json.RawMessage(sent)})
				want = append(want, received)
			}
		}
		batch, err := client.Run(t.Context(), request)
		if err != nil || len(batch.Results) != len(want) {
			t.Fatalf("%s: %d results, %v", answer.ID, len(batch.Results), err)
		}
		for i, result := range batch.Results {
			if calls++; result.ID != request.Calls[i].ID || result.Status != schemas.StatusSuccess || string(result.Output) != want[i] {
				t.Errorf("%s, call %d: got %s %s %v, want %s", answer.ID, i, result.ID, result.Output, result.Error, want[i])
			}
		}
	}
	if len(answers) != 200 || calls != 540 {
		t.Errorf("ran %d batches and %d calls", len(answers), calls)
	}
}
