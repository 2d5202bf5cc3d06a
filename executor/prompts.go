package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/auth/identity"
	"github.com/toolbus/toolbus/permission"
	"github.com/toolbus/toolbus/schemas"
)

// Reply answers a prompt, if the approver may see it and is the first.
func (e *Executor) Reply(ctx context.Context, approver schemas.Identity, request schemas.ReplyRequest) (schemas.PermissionDecided, error) {
	var decided schemas.PermissionDecided
	received := time.Now()
	address, ok := e.locate(batch.PromptID, request.PromptID)
	if !ok {
		return decided, batch.NoSuchPrompt(request.PromptID)
	}
	reply := batch.Reply{ReplyRequest: request, Approver: approver.Name, Digest: approver.Name + ":" + digest(request)}
	answer, err := perform(ctx, e, address, command{change: func(a *actor) (err error) {
		if a.machine.Request == nil || !identity.InScope(approver, a.machine.Request.Agent) {
			return batch.NoSuchPrompt(request.PromptID)
		}
		reply.CheckEdit = a.checkEdit
		decided, err = a.machine.Reply(&reply)
		return err
	}}, func(*batch.Batch) schemas.PermissionDecided { return decided })
	// A repeat may follow a crash between storing the decision and its grants.
	if err == nil && len(answer.Grants) > 0 && answer.Grants[0].CreatedAt.Before(received) {
		err = e.options.Permission.Store(ctx, permission.Repeatable(answer.Grants))
	}
	return answer, err
}

// checkEdit refuses the whole reply on bad arguments, so that the person can put them right.
func (a *actor) checkEdit(index int, arguments json.RawMessage) (json.RawMessage, error) {
	tool, fault := a.world.resolve(index)
	if tool == nil {
		return nil, schemas.Errorf(schemas.CodeConflict, "the edit of call %d cannot be checked. %s", index, fault.Message)
	}
	edited, fault := tool.CheckArguments(arguments)
	if fault != nil {
		return nil, schemas.Errorf(schemas.CodeInvalidRequest, "the edited arguments of call %d are invalid. %s", index, fault.Message)
	}
	return edited, nil
}

// Ask puts a running call's question to policy, grants and, if need be, a person, for whom it waits.
func (e *Executor) Ask(ctx context.Context, worker string, request schemas.AskRequest, wait time.Duration) (schemas.AskAnswer, error) {
	address, ok := e.locate(batch.CallKey, request.CallKey)
	if !ok {
		return schemas.AskAnswer{}, batch.NoSuchCall(request.CallKey)
	}
	if err := e.options.Permission.Sync(ctx); err != nil {
		return schemas.AskAnswer{}, err
	}
	id := digest(schemas.AskRequest{Attempt: request.Attempt, AskID: request.AskID, Permissions: request.Permissions})
	answer := func(b *batch.Batch) schemas.AskAnswer { return b.AskAnswer(id, &request) }
	return perform(ctx, e, address, command{
		change: func(a *actor) error { return a.machine.Ask(worker, id, &request) },
		wait:   wait, until: func(b *batch.Batch) bool { return answer(b).Decision != "" },
	}, answer)
}

// listing is a waiting prompt's place in the order of pending.
type listing struct {
	address   journal.Address
	id        string
	createdAt int64
}

func (l listing) compare(other listing) int {
	return cmp.Or(cmp.Compare(l.createdAt, other.createdAt), strings.Compare(l.id, other.id))
}

// Pending lists the waiting prompts that the viewer may see, oldest first. If answerable, only those that it may answer.
func (e *Executor) Pending(ctx context.Context, viewer schemas.Identity, answerable bool, request schemas.PendingRequest) (schemas.Pending, error) {
	page := schemas.Pending{Prompts: []schemas.Prompt{}}
	var after listing
	if request.Cursor != "" {
		if _, err := fmt.Sscanf(request.Cursor, "%d.%s", &after.createdAt, &after.id); err != nil {
			return page, errBadCursor
		}
	}
	if err := e.indexFresh(ctx, request); err != nil {
		return page, err
	}
	limit := pageLimit(request.Limit)
	var first []listing
	e.index.each(func(key batch.Key, entry *openEntry) {
		if !identity.InScope(viewer, entry.Agent) || !matches(request.Agent, entry.Agent) || !matches(request.SessionID, entry.SessionID) {
			return
		}
		for _, prompt := range entry.Prompts {
			if !strings.HasPrefix(prompt.ID, request.PromptID) || answerable && !batch.MayAnswer(prompt.Approvers, viewer.Name) {
				continue
			}
			page.Total++
			next := listing{journal.Address{Agent: entry.Agent, Key: key}, prompt.ID, prompt.CreatedAt.UnixNano()}
			if next.compare(after) > 0 && (len(first) <= limit || next.compare(first[limit]) < 0) {
				at, _ := slices.BinarySearchFunc(first, next, listing.compare)
				first = slices.Insert(first, at, next)
				first = first[:min(len(first), limit+1)]
			}
		}
	})
	return page, e.fillPending(ctx, &page, first, limit)
}

// pendingReads is how many batches are read for a page at once.
const pendingReads = 8

// fillPending reads the prompts from the journal, as many as fit and as the store gives in time.
func (e *Executor) fillPending(ctx context.Context, page *schemas.Pending, listings []listing, limit int) error {
	room, deadline := e.messageRoom(), time.Now().Add(pageTime)
	var outdated []journal.Address
	var loaded []*batch.Batch
	for i, next := range listings {
		if len(loaded) == 0 && i < limit && (len(page.Prompts) == 0 || time.Now().Before(deadline)) {
			var err error
			if loaded, err = e.loadListed(ctx, listings[i:min(i+pendingReads, limit, len(listings))]); err != nil && len(page.Prompts) == 0 {
				return err
			}
		}
		var prompt schemas.Prompt
		var waits bool
		if len(loaded) > 0 {
			prompt, waits = loaded[0].Pending(next.id)
		}
		if room -= encodedSize(prompt) + 1; len(loaded) == 0 || room < 0 && len(page.Prompts) > 0 {
			page.NextCursor = fmt.Sprintf("%d.%s", listings[i-1].createdAt, listings[i-1].id)
			break
		}
		if loaded = loaded[1:]; waits {
			page.Prompts = append(page.Prompts, prompt)
		} else {
			page.Total--
			outdated = append(outdated, next.address)
		}
	}
	tidying, cancel := context.WithTimeout(ctx, pageTime/2)
	defer cancel()
	_ = e.applyAll(tidying, outdated, (*actor).secure) // the page is right without it, and the next listing tries again
	return nil
}

func (e *Executor) loadListed(ctx context.Context, listings []listing) ([]*batch.Batch, error) {
	loaded := make([]*batch.Batch, len(listings))
	group, ctx := errgroup.WithContext(ctx)
	for i, next := range listings {
		group.Go(func() (err error) {
			loaded[i], err = e.journal.Load(ctx, next.address)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return loaded, nil
}

// matches takes an empty filter to match anything.
func matches[T comparable](filter, value T) bool {
	var unset T
	return filter == unset || filter == value
}
