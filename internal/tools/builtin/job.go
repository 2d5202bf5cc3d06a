package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/provider"
	"github.com/toolbus/toolbus/schemas"
)

const (
	defaultJobWait = 20 * time.Second
	maxJobWait     = time.Minute
)

var jobResult = worker.Tool{
	Name: "job_result", DisplayName: "Job result",
	Description: "Get the result of a call that went on in the background, waiting a little if it is still running.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{
		"job_id":{"type":"string","description":"The job that the call named."},
		"wait_ms":{"type":"integer","minimum":0,"description":"How long to wait for the job to end: 20000 by default, 60000 at most."}},
		"required":["job_id"],"additionalProperties":false}`),
}

type jobArguments struct {
	JobID  string `json:"job_id"`
	WaitMS *int64 `json:"wait_ms"`
}

// jobResult answers as the job's own call would have.
func (o Options) jobResult(ctx context.Context, call *worker.Call) (schemas.Answer, error) {
	in, err := worker.Decode[jobArguments](call.Arguments)
	if err != nil {
		return schemas.Answer{}, err
	}
	if in.JobID == "" {
		return schemas.Answer{}, schemas.Errorf(schemas.CodeInvalidArguments, "job_id is empty")
	}
	wait := defaultJobWait
	if in.WaitMS != nil {
		wait = time.Duration(min(*in.WaitMS, maxJobWait.Milliseconds())) * time.Millisecond
	}
	job, err := o.Job(ctx, call.BatchRef, in.JobID, wait)
	switch {
	case err != nil:
		return schemas.Answer{}, asCallError(err)
	case job.SessionID != call.SessionID:
		return schemas.Answer{}, schemas.Errorf(schemas.CodeNotFound, "there is no job %q in this session", in.JobID)
	case job.State != schemas.StateCompleted || len(job.Results) == 0:
		state := "still running"
		if job.State == schemas.StateAwaitingPermission {
			state = "waiting for a person's approval"
		}
		return schemas.Answer{Output: text(fmt.Sprintf("The job %q is %s. Ask again later.", in.JobID, state)), Summary: state}, nil
	}
	result := job.Results[0]
	answer := schemas.Answer{
		Output: result.Output, Content: slices.Clip(result.Content), Summary: result.Summary, Metadata: result.Metadata, Error: result.Error,
	}
	for _, note := range []string{provider.EditNote(&result), provider.TruncationNote(&result)} {
		if note != "" {
			answer.Content = append(answer.Content, schemas.Content{Type: "text", Text: note})
		}
	}
	return answer, nil
}
