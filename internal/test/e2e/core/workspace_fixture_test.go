//go:build unix

package core

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// project is a daemon that serves a workspace, with an agent and an approver.
type project struct {
	*daemontest.Daemon
	t        *testing.T
	ctx      context.Context
	dir      string
	agent    *agent.Client
	approver *approver.Client
}

func startProject(t *testing.T, files map[string]string, options ...daemontest.Option) *project {
	t.Helper()
	p := &project{t: t, dir: filepath.Join(t.TempDir(), "ws")}
	p.check(os.Mkdir(p.dir, 0o755))
	for name, content := range files {
		p.put(name, content)
	}
	p.serve(options...)
	return p
}

func (p *project) serve(options ...daemontest.Option) {
	p.Daemon = daemontest.Start(p.t, append(options, daemontest.WithWorkspace(p.dir))...)
	ctx, cancel := context.WithTimeout(p.t.Context(), 3*daemontest.Patience) // a test may compile Go
	p.t.Cleanup(cancel)
	var err error
	p.ctx = ctx
	p.agent, err = agent.New(p.Conn(schemas.RoleAgent))
	p.check(err)
	p.approver, err = approver.New(p.Conn(schemas.RoleApprover))
	p.check(err)
}

func (p *project) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// call takes the names and values of text arguments in turn.
func (p *project) call(tool string, pairs ...string) schemas.Call {
	arguments := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i]] = pairs[i+1]
	}
	encoded, err := json.Marshal(arguments)
	p.check(err)
	return schemas.Call{Name: tool, Arguments: encoded}
}

// run runs calls that must need no prompt, each one whether or not another is denied.
func (p *project) run(calls ...schemas.Call) []schemas.Result {
	p.t.Helper()
	batch, err := p.agent.Run(p.ctx, schemas.RunRequest{SessionID: "s", Calls: calls, ReturnOn: schemas.ReturnOnPermission, OnDenial: schemas.OnDenialCall})
	p.check(err)
	if batch.State != schemas.StateCompleted {
		p.t.Fatalf("the batch is %s", batch.State)
	}
	return batch.Results
}

// ask sends calls that must need one prompt.
func (p *project) ask(calls ...schemas.Call) schemas.Prompt {
	p.t.Helper()
	batch, err := p.agent.Run(p.ctx, schemas.RunRequest{SessionID: "s", Calls: calls, ReturnOn: schemas.ReturnOnPermission})
	p.check(err)
	if len(batch.PromptIDs) != 1 {
		p.t.Fatalf("want one prompt, got %+v", batch)
	}
	prompts, err := p.approver.Pending(p.ctx, schemas.PendingRequest{PromptID: batch.PromptIDs[0]})
	if err != nil || len(prompts) != 1 {
		p.t.Fatalf("pending: %+v, %v", prompts, err)
	}
	return prompts[0]
}

func (p *project) reply(prompt schemas.Prompt, decision schemas.Decision) []schemas.Result {
	p.t.Helper()
	_, err := p.approver.Reply(p.ctx, schemas.ReplyRequest{PromptID: prompt.PromptID, Decision: decision})
	p.check(err)
	batch, err := p.agent.Wait(p.ctx, schemas.GetRequest{SessionID: prompt.SessionID, BatchID: prompt.BatchID})
	p.check(err)
	return batch.Results
}

func (p *project) allow(prompt schemas.Prompt) []schemas.Result {
	p.t.Helper()
	return p.reply(prompt, schemas.DecisionAllow)
}

// expect checks a result's status, and that its output or error mentions something.
func (p *project) expect(result schemas.Result, status schemas.Status, mention string) {
	p.t.Helper()
	said := string(result.Output)
	if result.Error != nil {
		said = result.Error.Error()
	}
	if result.Status != status || !strings.Contains(said, mention) {
		p.t.Errorf("call %d, %s: %s, %s; want %s that mentions %q", result.Index, result.Name, result.Status, said, status, mention)
	}
}

// put makes a file, or a link if the content is "-> target".
func (p *project) put(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	p.check(os.MkdirAll(filepath.Dir(path), 0o755))
	_ = os.Remove(path)
	if target, isLink := strings.CutPrefix(content, "-> "); isLink {
		p.check(os.Symlink(target, path))
		return
	}
	p.check(os.WriteFile(path, []byte(content), 0o644))
}

// holds takes a missing file to be empty.
func (p *project) holds(name, want string) {
	p.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(p.dir, name)); string(got) != want {
		p.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}
