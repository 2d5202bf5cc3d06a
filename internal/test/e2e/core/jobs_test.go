package core

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// oven has a tool that runs until it is given its output.
type oven struct {
	started chan struct{}
	finish  chan string
}

func serveOven(d *daemontest.Daemon) oven {
	o := oven{started: make(chan struct{}, 10), finish: make(chan string, 1)}
	source := worker.NewSource("oven", "Oven", "Bakes.")
	source.Configure(func(settings *worker.Settings) { settings.Ordered = true })
	bake := freeTool("bake", "Bakes for a long time.")
	bake.Hints.LongRunning = new(true)
	worker.Add(source, bake, func(ctx context.Context, _ *worker.Call, _ struct{}) (string, error) {
		o.started <- struct{}{}
		select {
		case output := <-o.finish:
			return output, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	worker.Add(source, freeTool("peek", "Looks in."), func(context.Context, *worker.Call, struct{}) (string, error) { return "rising", nil })
	d.Serve(source)
	return o
}

func (o oven) start(s session, calls ...schemas.Call) (batch schemas.Batch, jobID string) {
	s.t.Helper()
	batch = s.run(schemas.RunRequest{Calls: calls})
	if first := batch.Results[0]; first.Status != schemas.StatusBackground || first.JobID == "" {
		s.t.Fatalf("got %+v", first)
	}
	select {
	case <-o.started:
	case <-s.context().Done():
		s.t.Fatal("the job did not start")
	}
	return batch, batch.Results[0].JobID
}

// nextJobs waits until updates has some finished job.
func (s session) nextJobs(cursor string) schemas.Updates {
	s.t.Helper()
	for ctx := s.context(); ; {
		updates, err := s.client.Updates(ctx, schemas.UpdatesRequest{SessionID: s.id, Cursor: cursor, WaitMS: 5000})
		if err != nil {
			s.t.Fatal(err)
		}
		if cursor = updates.Cursor; len(updates.Jobs) > 0 {
			return updates
		}
	}
}

func TestAJobOutlivesItsBatchAndARestart(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	o, s := serveOven(d), session{t, d.Agent(), "bakery"}
	batch, jobID := o.start(s, schemas.Call{Name: "bake", Background: true}, schemas.Call{Name: "peek"})
	if peek := batch.Results[1]; outputText(peek) != "rising" {
		t.Errorf("the call ordered after the job gave %+v", peek)
	}
	d.Restart()
	if job, err := s.client.Get(s.context(), schemas.GetRequest{JobID: jobID}); err != nil || job.State != schemas.StateRunning {
		t.Fatalf("got %+v: %v", job, err)
	}

	o.finish <- "a loaf"
	updates := s.nextJobs("")
	if job := updates.Jobs[0]; len(updates.Jobs) != 1 || job.JobID != jobID || job.Name != "bake" ||
		job.Status != schemas.StatusSuccess || outputText(job.Result) != "a loaf" || job.ElapsedMS <= 0 {
		t.Errorf("got %+v", updates.Jobs)
	}
	if later, err := s.client.Updates(s.context(), schemas.UpdatesRequest{SessionID: s.id, Cursor: updates.Cursor}); err != nil || len(later.Jobs) > 0 {
		t.Errorf("the job was reported again: %+v, %v", later.Jobs, err)
	}
	if job, err := s.client.Wait(s.context(), schemas.GetRequest{JobID: jobID}); err != nil || outputText(job.Results[0]) != "a loaf" {
		t.Errorf("got %+v: %v", job, err)
	}
	if again, err := s.client.Get(s.context(), schemas.GetRequest{SessionID: s.id, BatchID: batch.BatchID}); err != nil || again.Results[0].Status != schemas.StatusBackground {
		t.Errorf("the batch's own answer changed to %+v: %v", again, err)
	}
	if len(o.started) > 0 {
		t.Error("the job ran twice")
	}
}

func TestAJobEndsOnCancelAndWithItsSession(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	o, s := serveOven(d), session{t, d.Agent(), "bakery"}
	cursor := ""
	for how, stop := range map[string]func(jobID string) error{
		"cancel": func(jobID string) error {
			_, err := s.client.Cancel(s.context(), schemas.CancelRequest{JobID: jobID})
			return err
		},
		"end": func(string) error {
			_, err := s.client.End(s.context(), s.id)
			return err
		},
	} {
		_, jobID := o.start(s, schemas.Call{Name: "bake", Background: true})
		if err := stop(jobID); err != nil {
			t.Fatal(err)
		}
		updates := s.nextJobs(cursor)
		if job := updates.Jobs[0]; len(updates.Jobs) != 1 || job.JobID != jobID || job.Status != schemas.StatusCancelled {
			t.Errorf("after %s, got %+v", how, updates.Jobs)
		}
		s.wantFailure(s.call("job_result", `{"job_id":%q}`, jobID), schemas.CodeCancelled)
		cursor = updates.Cursor
	}
}

func TestALargeEditOfAJobDoesNotSwellItsBatch(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	source := worker.NewSource("press", "Press", "Prints.")
	worker.Add(source, worker.Tool{Name: "print", Description: "Prints text."},
		func(_ context.Context, _ *worker.Call, in bulkArguments) (int, error) { return len(in.Text), nil })
	d.Serve(source)
	s := session{t, d.Agent(), "press"}
	batch := s.run(schemas.RunRequest{ReturnOn: schemas.ReturnOnPermission, Calls: []schemas.Call{{Name: "print", Background: true}}})
	_, err := bus.Reply.Call(s.context(), d.Conn(schemas.RoleApprover), "approver", schemas.ReplyRequest{
		PromptID: batch.PromptIDs[0], Decision: schemas.DecisionAllow,
		Calls: []schemas.CallDecision{{Arguments: json.RawMessage(`{"text":"` + strings.Repeat("x", 200_000) + `"}`)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if job := s.nextJobs("").Jobs[0].Result; string(job.Output) != "200000" || len(job.EditedArguments) == 0 || !job.Truncated {
		t.Errorf("the job gave %s, with an edit of %d bytes", job.Output, len(job.EditedArguments))
	}
	batch, err = s.client.Wait(s.context(), schemas.GetRequest{SessionID: s.id, BatchID: batch.BatchID})
	if err != nil || len(batch.Results[0].EditedArguments) > 0 {
		t.Errorf("the batch carries the whole edit, or else: %v", err)
	}
}

func TestAModelCollectsItsOwnJobWithJobResult(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, daemontest.WithConfig("sources: [{id: oven, tools: {bake: {background: true}}}]"))
	o, s := serveOven(d), session{t, d.Agent(), "bakery"}
	if names := s.toolNames(); !slices.Contains(names, "job_result") {
		t.Errorf("job_result is not among %q", names)
	}
	batch := s.run(schemas.RunRequest{
		Format: schemas.FormatOpenAI, Message: json.RawMessage(`{"tool_calls":[{"id":"c","function":{"name":"bake","arguments":""}}]}`),
	})
	jobID := batch.Results[0].JobID
	if jobID == "" || !strings.Contains(string(batch.Messages[0]), jobID) {
		t.Fatalf("the model was told %s", batch.Messages)
	}
	if early := s.call("job_result", `{"job_id":%q,"wait_ms":0}`, jobID); !strings.Contains(outputText(early), "still running") {
		t.Errorf("got %+v", early)
	}
	strangers := s.strangers(d)
	if _, err := strangers[1].client.Cancel(s.context(), schemas.CancelRequest{JobID: jobID}); !bus.Refused(err, schemas.CodeNotFound) {
		t.Errorf("another agent's cancel gave %v", err)
	}

	o.finish <- "crust " + strings.Repeat("crumb ", 30_000)
	result := s.call("job_result", `{"job_id":%q,"wait_ms":60000}`, jobID)
	if !strings.HasPrefix(outputText(result), "crust crumb") || result.Truncated || len(result.Content) != 1 ||
		!strings.Contains(result.Content[0].Text, "read_result") || !slices.Contains(s.toolNames(), "read_result") {
		t.Errorf("got %.100s, %+v and %v, with the tools %q", result.Output, result.Content, result.Error, s.toolNames())
	}
	for _, stranger := range strangers {
		stranger.wantFailure(stranger.call("job_result", `{"job_id":%q}`, jobID), schemas.CodeNotFound)
		if updates, err := stranger.client.Updates(s.context(), schemas.UpdatesRequest{SessionID: stranger.id}); err != nil || len(updates.Jobs) > 0 {
			t.Errorf("%s in %s heard of %d jobs: %v", stranger.client.Name(), stranger.id, len(updates.Jobs), err)
		}
	}
	s.wantFailure(s.call("job_result", `{"job_id":"made up"}`), schemas.CodeNotFound)
}
