//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestARepeatedAnswerDoesNotReachAPromptWhoseIDIsLonger(t *testing.T) {
	t.Parallel()
	const questions = 11
	d := daemontest.Start(t, daemontest.WithConfig("policy: {rules: [{effect: allow, tool: crawl}, {effect: ask, domain: '*.example'}]}"))
	source := worker.NewSource("web", "Web", "Reads sites.")
	worker.Add(source, worker.Tool{Name: "crawl", Description: "Read some sites.", Asks: true},
		func(ctx context.Context, call *worker.Call, _ struct{}) (string, error) {
			for i := range questions {
				site := schemas.Permission{Kind: schemas.KindDomain, Target: fmt.Sprintf("site%d.example", i), Level: schemas.LevelRead}
				if _, err := call.Ask(ctx, worker.Question{Permissions: []schemas.Permission{site}}); err != nil {
					return "", err
				}
			}
			return "read", nil
		})
	d.Serve(source)
	person, err := approver.New(d.Conn(schemas.RoleApprover))
	if err == nil {
		_, err = d.Agent().Submit(t.Context(), schemas.RunRequest{Calls: []schemas.Call{{Name: "crawl", Arguments: json.RawMessage(`{}`)}}})
	}
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for prompt, err := range person.Prompts(t.Context()) {
		if ids = append(ids, prompt.PromptID); len(ids) == questions {
			break
		}
		if err == nil {
			_, err = person.Reply(t.Context(), schemas.ReplyRequest{PromptID: prompt.PromptID, Decision: schemas.DecisionAllow})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	d.MustCLI("approve", ids[1])
	if waiting := d.MustCLI("pending"); !strings.Contains(waiting, ids[10]) {
		t.Errorf("repeating the answer to %s answered %s", ids[1], ids[10])
	}
	d.MustCLI("deny", ids[10])
}
