package core

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestOneDenialDeniesEveryCallByDefault(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: deny, path: "**/*.pem"}`, `{effect: allow, domain: "*"}`))
	byRule := d.run(`free`, `pay`, `save {"path":"a.pem"}`, `roam {"host":"example.com"}`)
	d.expect(byRule, "permission_denied", "permission_denied", "permission_denied", "permission_denied")
	if asked := d.record(byRule).Calls[1].Prompts; len(asked) > 0 {
		t.Errorf("a person was asked in vain: %+v", asked)
	}

	batch := d.run(`free`, `pay`, `save {"path":"a"}`, `roam {"host":"example.com"}`)
	if calls := d.prompt(batch).Calls; len(calls) != 2 {
		t.Errorf("the prompt holds %+v", calls)
	}
	d.reply(d.yes(batch, schemas.CallDecision{Index: 2, Decision: schemas.DecisionDeny, Reason: "not that file"}))
	for _, result := range d.expect(batch, "permission_denied", "permission_denied", "permission_denied", "permission_denied") {
		d.says(result, "not that file", `"attempts":0`)
	}
}

func TestWithDenialByCallExactlyTheAllowedCallsRun(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: deny, path: "**/*.pem"}`))
	batch := d.runEach(`pay {"amount":0}`, `pay {"amount":1}`, `pay {"amount":2}`, `free`, `save {"path":"a.pem"}`)
	if calls := d.prompt(batch).Calls; len(calls) != 3 {
		t.Errorf("the prompt holds %+v", calls)
	}
	daemontest.Eventually(t, "the call that needs no answer to run", func() bool { return len(d.ran(batch)) == 1 })
	d.reply(d.yes(batch, schemas.CallDecision{Index: 1, Decision: schemas.DecisionDeny}))
	d.expect(batch, "success", "permission_denied", "success", "success", "permission_denied")
	if asked := d.events(schemas.EventsRequest{Types: []schemas.EventType{schemas.EventPermissionRequested}}); len(asked) != 1 {
		t.Errorf("there were %d prompts", len(asked))
	}

	batch = d.runEach(`pay`, `pay`)
	reply := d.yes(batch, schemas.CallDecision{Index: 1, Decision: schemas.DecisionAllow})
	reply.Decision = schemas.DecisionDeny
	d.reply(reply)
	d.expect(batch, "permission_denied", "success")
}

func TestABadReplyLeavesThePromptWaiting(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy())
	batch := d.run(`pay`, `free`)
	grant := schemas.Grant{Kind: schemas.KindTool, Target: "pay", Level: schemas.LevelExecute}
	granting := func(change func(*schemas.Grant)) func(*schemas.ReplyRequest) {
		return func(r *schemas.ReplyRequest) {
			r.Remember, r.Grants = schemas.RememberAlways, []schemas.Grant{grant}
			change(&r.Grants[0])
		}
	}
	for _, spoil := range []func(*schemas.ReplyRequest){
		func(r *schemas.ReplyRequest) { r.Decision = "" },
		func(r *schemas.ReplyRequest) { r.Decision = "yes" },
		func(r *schemas.ReplyRequest) { r.Remember = "forever" },
		func(r *schemas.ReplyRequest) { r.Grants = []schemas.Grant{grant} },
		func(r *schemas.ReplyRequest) { r.Calls = []schemas.CallDecision{{Index: 1}} },
		func(r *schemas.ReplyRequest) { r.Calls = []schemas.CallDecision{{Index: -1}} },
		func(r *schemas.ReplyRequest) { r.Calls = []schemas.CallDecision{{Decision: "no"}} },
		func(r *schemas.ReplyRequest) {
			r.Calls = []schemas.CallDecision{{Decision: "deny"}, {Decision: "allow"}}
		},
		func(r *schemas.ReplyRequest) {
			r.Calls = []schemas.CallDecision{{Arguments: []byte(`{"amount":"all"}`)}}
		},
		func(r *schemas.ReplyRequest) {
			r.Calls = []schemas.CallDecision{{Arguments: []byte(`{"amount":1,"amount":2}`)}}
		},
		granting(func(g *schemas.Grant) { g.When = "args.amount >" }),
		granting(func(g *schemas.Grant) { g.Level = "" }),
		granting(func(g *schemas.Grant) { g.Agent = "other" }),
		granting(func(g *schemas.Grant) { g.Principal = "other" }),
		granting(func(g *schemas.Grant) { g.Source = "workspace" }),
	} {
		reply := d.yes(batch)
		spoil(&reply)
		if _, err := d.approver.Reply(d.ctx, reply); err == nil {
			t.Fatalf("%s is taken", d.asJSON(reply))
		} else {
			d.refused(err, schemas.CodeInvalidRequest)
		}
	}
	d.reply(d.yes(batch))
	if d.expect(batch, "success", "success"); len(d.grants()) > 0 {
		t.Errorf("a refused reply stored %+v", d.grants())
	}
}

func TestEditedArgumentsAreDecidedAgain(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{id: keys, effect: deny, path: "**/*.pem"}`,
		`{effect: deny, tool: pay, when: "args.amount > 1000"}`, `{effect: ask, tool: pay, when: "args.amount > 50", approvers: [finance]}`))
	edit := func(call, arguments string) schemas.Batch {
		batch := d.run(call)
		reply := d.yes(batch, schemas.CallDecision{Arguments: json.RawMessage(arguments)})
		reply.Remember = schemas.RememberAlways
		d.reply(reply)
		return batch
	}
	for _, tool := range []string{"save", "plan"} {
		batch := edit(tool+` {"path":"a"}`, `{"path":"b"}`)
		d.says(d.expect(batch, "success"), `"edited_arguments":{"path":"b"}`)
		d.says(d.ran(batch), `"arguments":{"path":"b"}`, `"permissions":[{"kind":"path","target":"b","level":"write"}]`)
		d.says(d.expect(edit(tool+` {"path":"a"}`, `{"path":"b.pem"}`), "permission_denied"), "keys")
	}
	d.says(d.expect(edit(`pay {"amount":1}`, `{"amount":1.10}`), "success"), `"output":{"amount":1.10}`)
	d.expect(edit(`pay {"amount":1}`, `{"amount":1001}`), "permission_denied")
	d.expect(edit(`pay {"amount":1}`, `{"amount":51}`), "permission_denied") // no way round finance
	d.expect(edit(`save {"path":"a"}`, `{}`), "permission_failed")
	if len(d.grants()) > 0 {
		t.Errorf("what the person changed was remembered: %+v", d.grants())
	}

	batch := d.send(schemas.RunRequest{SessionID: "s", ReturnOn: schemas.ReturnOnPermission, Format: schemas.FormatAnthropic,
		Message: json.RawMessage(`{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"plan","input":{"path":"a"}}]}`)})
	d.reply(d.yes(batch, schemas.CallDecision{Arguments: json.RawMessage(`{"path":"elsewhere"}`)}))
	d.says(d.wait(batch).Messages, "elsewhere")
}

func TestPreviewsReachPeopleAndNotTheAgent(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: allow, path: drafts}`))
	const preview = "what only people may see"
	batch := d.run(`plan {"path":"a"}`, `plan {"path":"drafts/a"}`)
	d.says(d.prompt(batch), preview)
	d.reply(d.yes(batch))
	results := d.expect(batch, "success", "success")
	d.says(d.record(batch).Calls[1], preview)
	if seen := d.asJSON(results) + d.asJSON(d.events(schemas.EventsRequest{})); strings.Contains(seen, preview) {
		t.Errorf("the agent sees a preview: %s", seen)
	}
}

// Two people answer each random batch at once, while its agent sends other arguments under the same ids.
func TestNoCallRunsOnArgumentsOtherThanThoseDecided(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: deny, path: "**/*.pem"}`, `{effect: allow, path: drafts}`))
	rival := d.addApprover("rival")
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	arguments := func() string {
		return fmt.Sprintf(`{"path":%q,"amount":%s}`, pick("a", "b", "c", "d", "drafts/a", "drafts/../a.pem"), pick("1.10", "9007199254740995", "1e2", "-0"))
	}
	ran := 0
	for range 40 {
		calls := make([]string, 1+random.IntN(4))
		for i := range calls {
			calls[i] = pick("save ", "plan ") + arguments()
		}
		request := d.request(calls...)
		request.OnDenial = schemas.OnDenial(pick("all", "call"))
		batch := d.send(request)
		// decided holds the arguments on which each call may run.
		decided := map[int]string{}
		for i, call := range request.Calls {
			if strings.Contains(string(call.Arguments), `"drafts/a"`) {
				decided[i] = string(call.Arguments)
			}
		}
		if batch.State == schemas.StateAwaitingPermission {
			shown := d.prompt(batch).Calls
			replies := [2]schemas.ReplyRequest{d.yes(batch), d.yes(batch)}
			for r := range replies {
				for _, call := range shown {
					replies[r].Calls = append(replies[r].Calls, schemas.CallDecision{
						Index: call.Index, Decision: schemas.Decision(pick("allow", "allow", "allow", "deny")), Arguments: json.RawMessage(pick("", arguments())),
					})
				}
			}
			swapped := d.request(calls...)
			swapped.BatchID, swapped.Calls[0].Arguments = batch.BatchID, json.RawMessage(`{"path":"swapped"}`)
			var errs [3]error
			var racing sync.WaitGroup
			racing.Go(func() { _, errs[0] = d.approver.Reply(d.ctx, replies[0]) })
			racing.Go(func() { _, errs[1] = rival.Reply(d.ctx, replies[1]) })
			racing.Go(func() { _, errs[2] = d.agent.Run(d.ctx, swapped) })
			racing.Wait()
			winner := 0
			if errs[0] != nil {
				winner = 1
			}
			d.must(errs[winner])
			d.refused(errs[1-winner], schemas.CodeConflict)
			d.refused(errs[2], schemas.CodeConflict)
			for i, answer := range replies[winner].Calls {
				if len(answer.Arguments) == 0 {
					answer.Arguments = shown[i].Arguments
				}
				if answer.Decision == schemas.DecisionAllow {
					decided[answer.Index] = string(answer.Arguments)
				}
			}
		}
		for i, arguments := range decided {
			if strings.Contains(arguments, ".pem") {
				delete(decided, i)
			}
		}
		if request.OnDenial == schemas.OnDenialAll && len(decided) < len(calls) {
			clear(decided)
		}
		got := map[int]string{}
		for _, call := range d.ran(d.finish(batch)) {
			got[call.Index] += string(call.Arguments)
			ran++
		}
		if fmt.Sprint(got) != fmt.Sprint(decided) {
			t.Fatalf("of %q (on_denial %s), decided %v and ran %v", calls, request.OnDenial, decided, got)
		}
	}
	if ran == 0 {
		t.Error("no call ran")
	}
}
