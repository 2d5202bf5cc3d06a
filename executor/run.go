package executor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/schemas"
)

// maxTimeoutMS keeps deadlines within what a time.Duration holds.
const maxTimeoutMS = 100 * 365 * 24 * 60 * 60 * 1000

// Wait says how long a caller waits, and for what.
type Wait struct {
	For      time.Duration
	ReturnOn schemas.ReturnOn
}

func (w Wait) over(state schemas.State) bool {
	return state == schemas.StateCompleted || state == schemas.StateAwaitingPermission && w.ReturnOn == schemas.ReturnOnPermission
}

// Report is a batch or job as its agent sees it, and the format in which it was sent.
type Report struct {
	schemas.Batch
	Format schemas.Format
}

func reportOf(b *batch.Batch) Report { return Report{b.Report(), b.Request.Format} }

// Submission is a run request that is well formed, and whose calls are taken out of any provider's message.
type Submission struct {
	Agent       schemas.Identity
	Request     *schemas.RunRequest
	Traceparent string
	// Size is the request's length in bytes.
	Size int
	Wait Wait
	// Stored, if set, is called once the batch is in the journal, and the caller only waits for it.
	Stored func()
	// Incomplete, if set, ends every call: the model's message was cut off or refused.
	Incomplete *schemas.Error
}

// Run accepts a batch, or joins the same one sent before, and reports on it when the wait is over.
func (e *Executor) Run(ctx context.Context, submission Submission) (Report, error) {
	request, err := e.prepare(ctx, submission)
	if err != nil {
		return Report{}, err
	}
	secrets, size, wait := secretsOf(submission.Request), submission.Size, submission.Wait
	return perform(ctx, e, addressOf(request.BatchRef), command{
		assumeNew: secrets == nil,
		change: func(a *actor) error {
			if a.machine.Request != nil {
				return a.rejoin(request, secrets)
			}
			return a.accept(request, secrets, size)
		},
		stored: submission.Stored,
		wait:   wait.For,
		until:  func(b *batch.Batch) bool { return wait.over(b.State()) },
	}, reportOf)
}

func (a *actor) accept(request *batch.Request, secrets *secretValues, size int) (err error) {
	if err := checkToolBytes(request.Calls, int(a.e.nc.MaxPayload()/16)); err != nil {
		return err
	}
	if a.pass == nil {
		if a.pass, err = a.e.admission.admit(request.Agent, int64(size), len(request.Calls)); err != nil {
			return err
		}
	}
	if secrets != nil {
		if err := a.e.secrets.write(a.e.life, secretKey(a.key, request), secrets); err != nil {
			return err
		}
	}
	request.HasSecrets = secrets != nil
	a.machine.Accept(request)
	return nil
}

// checkToolBytes bounds what a prompt repeats of a tool's definition for each call, since a prompt must fit in a message.
func checkToolBytes(calls []batch.CallSpec, limit int) error {
	size := 0
	for i := range calls {
		tool := &calls[i].Tool
		size += len(tool.Place) + len(tool.DisplayName) + len(tool.Hints.ConcurrencyClass) + len(tool.Hints.Metadata)
	}
	if size > limit {
		return schemas.Errorf(schemas.CodeTooLarge, "the places, display names and hints of the calls' tools have %d bytes in all, and the limit is %d", size, limit)
	}
	return nil
}

// rejoin takes a resend, which changes nothing but the extensions.
func (a *actor) rejoin(request *batch.Request, secrets *secretValues) error {
	if difference := differ(a.machine.Request, request); difference != "" {
		return schemas.Errorf(schemas.CodeConflict, "this session already has a batch with that id, and %s: use a new batch_id", difference)
	}
	if secrets == nil || !a.machine.Open() {
		return nil
	}
	if err := a.e.secrets.write(a.e.life, secretKey(a.key, a.machine.Request), secrets); err != nil {
		return err
	}
	a.machine.NoteSecrets()
	return nil
}

func differ(first, second *batch.Request) string {
	switch {
	case first.BatchRef != second.BatchRef:
		return "other ids"
	case first.Principal != second.Principal:
		return "another principal"
	case len(first.Calls) != len(second.Calls):
		return "another number of calls"
	case incomplete(first) && !incomplete(second):
		// The other way round is no conflict: the calls may have run, and the resend must be told how they ended.
		return "its message was cut off or refused, so it ran nothing"
	}
	for i := range first.Calls {
		a, b := &first.Calls[i], &second.Calls[i]
		if a.Name != b.Name {
			return fmt.Sprintf("another tool in call %d", i)
		}
		if (a.Digest != b.Digest || !bytes.Equal(a.Arguments, b.Arguments)) && sentDigest(a) != sentDigest(b) {
			return fmt.Sprintf("other arguments in call %d", i)
		}
	}
	return ""
}

func incomplete(request *batch.Request) bool {
	return len(request.Calls) > 0 && request.Calls[0].Fault != nil && request.Calls[0].Fault.Code == schemas.CodeIncompleteMessage
}

func sentDigest(call *batch.CallSpec) string {
	if call.Digest != "" {
		return call.Digest
	}
	return argumentsDigest(call.Arguments)
}

// argumentsDigest is the same for arguments that differ only in spacing, key order, or being wrapped in a string.
func argumentsDigest(arguments json.RawMessage) string {
	if unwrapped, fault := catalog.UnwrapArguments(arguments); fault == nil {
		arguments = unwrapped
	}
	var tree any
	if wire.UnmarshalNumbers(arguments, &tree) != nil {
		return digest(string(arguments))
	}
	return digest(tree)
}

// digest is for values that came from JSON, and so encode without fail.
func digest(value any) string {
	data, _ := wire.Marshal(value)
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// prepare finds each call's tool and checks its arguments.
func (e *Executor) prepare(ctx context.Context, submission Submission) (*batch.Request, error) {
	sent := submission.Request
	request := &batch.Request{
		BatchRef: schemas.BatchRef{
			Agent: submission.Agent.Name, AgentGeneration: submission.Agent.Generation, SessionID: sent.SessionID, BatchID: sent.BatchID,
		},
		Origin: schemas.Origin{
			TurnID: sent.TurnID, Principal: sent.Principal, Context: sent.Context, WorkspaceID: sent.WorkspaceID, Locale: sent.Locale,
		},
		Salt: batch.NewSalt(), Format: sent.Format, OnDenial: cmp.Or(sent.OnDenial, schemas.OnDenialAll),
		Traceparent: submission.Traceparent, Calls: make([]batch.CallSpec, len(sent.Calls)),
	}
	for i := range sent.Calls {
		request.Calls[i] = e.prepareCall(ctx, submission.Agent, &sent.Calls[i])
		request.Calls[i].Fault = cmp.Or(submission.Incomplete, request.Calls[i].Fault)
	}
	return request, ctx.Err()
}

func (e *Executor) prepareCall(ctx context.Context, agent schemas.Identity, call *schemas.Call) batch.CallSpec {
	spec := batch.CallSpec{ID: call.ID, Name: call.Name, Arguments: call.Arguments}
	tool, fault := e.options.Catalog.Resolve(ctx, agent, call.Name)
	if spec.Fault = fault; tool == nil {
		return spec
	}
	spec.Tool = batch.Tool{
		Source: tool.Source, Worker: tool.Worker, Fingerprint: tool.Fingerprint, Place: tool.Place, DisplayName: tool.DisplayName,
		Hints: tool.Hints, Ordered: tool.Ordered, Plans: tool.Plans, NeedsPerson: tool.NeedsPerson, Dependent: tool.Dependent,
	}
	spec.Background, spec.TimeoutMS = call.Background || tool.Background, time.Duration(e.options.Settings.CallTimeout).Milliseconds()
	if tool.TimeoutMS != nil {
		spec.TimeoutMS = *tool.TimeoutMS
	}
	if call.TimeoutMS > 0 && (spec.TimeoutMS == 0 || call.TimeoutMS < spec.TimeoutMS) {
		spec.TimeoutMS = call.TimeoutMS
	}
	spec.TimeoutMS = min(spec.TimeoutMS, maxTimeoutMS)
	if fault != nil {
		return spec
	}
	arguments, fault := tool.CheckArguments(call.Arguments)
	if spec.Fault = fault; fault == nil {
		spec.Arguments = arguments
		// Which nulls are dropped depends on the schema, which a resend may find changed.
		if !bytes.Equal(arguments, call.Arguments) && bytes.Contains(call.Arguments, []byte("null")) {
			spec.Digest = argumentsDigest(call.Arguments)
		}
	}
	return spec
}
