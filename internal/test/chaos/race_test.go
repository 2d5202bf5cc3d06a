package chaos

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// Each request goes to either daemon by chance, so about half of the rounds cross from one to the other.
const rounds = 30

func TestRacesAcrossTwoDaemons(t *testing.T) {
	t.Parallel()
	cluster := daemontest.StartCluster(t)
	d := cluster.Start()
	cluster.Start()
	var k *desk
	var revocations sync.Map
	k = openDesk(t, d, func(_ context.Context, call *worker.Call) {
		if grant, ok := revocations.Load(call.BatchID); ok {
			if _, err := k.approver.Revoke(k.ctx, grant.(string)); err != nil {
				t.Error(err)
			}
		}
	})
	for name, race := range map[string]func(id string) (outcome string){
		"cancel against approve": k.cancelAgainstApprove,
		"two approvers":          k.twoApprovers,
		"revoke against a start": func(id string) string { return k.revokeAgainstStart(id, &revocations) },
	} {
		outcomes := map[string]int{}
		for round := range rounds {
			outcomes[race(fmt.Sprint(strings.Fields(name)[0], round))]++
		}
		t.Logf("%s: %v", name, outcomes)
	}
}

func (k *desk) prompted(id string) string {
	request := batchOf(id, Wire)
	request.ReturnOn = schemas.ReturnOnPermission
	batch := must(k.agent.Run(k.ctx, request))
	if len(batch.PromptIDs) != 1 {
		k.t.Fatalf("got %+v, want a prompt", batch)
	}
	return batch.PromptIDs[0]
}

func together(moves ...func()) {
	var racing sync.WaitGroup
	for _, move := range moves {
		racing.Go(move)
	}
	racing.Wait()
}

// won reports whether a reply was taken. The only other answer is a conflict.
func (k *desk) won(prompt string, decision schemas.Decision) bool {
	_, err := k.approver.Reply(k.ctx, schemas.ReplyRequest{PromptID: prompt, Decision: decision})
	if err != nil && !bus.Refused(err, schemas.CodeConflict) {
		k.t.Error(err)
	}
	return err == nil
}

func (k *desk) cancelAgainstApprove(id string) string {
	prompt, allowed := k.prompted(id), false
	together(
		func() { must(k.agent.Cancel(k.ctx, schemas.CancelRequest{SessionID: id, BatchID: id})) },
		func() { allowed = k.won(prompt, schemas.DecisionAllow) },
	)
	if !allowed {
		k.wantEnd(batchOf(id, Wire), schemas.StatusCancelled, 0)
		return "cancelled first"
	}
	// The cancel came second, and may still have stopped the call before its handler.
	result, starts := must(k.agent.Run(k.ctx, batchOf(id, Wire))).Results[0], k.started(id, Wire)
	ran, stopped := result.Status == schemas.StatusSuccess && starts == 1, result.Status == schemas.StatusCancelled && starts == 0
	if !ran && !stopped {
		k.t.Errorf("%s started %d times, and ended as %+v", id, starts, result)
	}
	return "allowed first, then " + string(result.Status)
}

func (k *desk) twoApprovers(id string) string {
	prompt, allowed, denied := k.prompted(id), false, false
	together(func() { allowed = k.won(prompt, schemas.DecisionAllow) }, func() { denied = k.won(prompt, schemas.DecisionDeny) })
	switch {
	case allowed == denied:
		k.t.Errorf("%s: the yes won: %t, and the no won: %t", id, allowed, denied)
		return "neither"
	case allowed:
		k.wantEnd(batchOf(id, Wire), schemas.StatusSuccess, 1)
		return "allowed"
	default:
		k.wantEnd(batchOf(id, Wire), schemas.StatusDenied, 0)
		return "denied"
	}
}

// revokeAgainstStart has one call revoke the grant on which the next was allowed, and end the moment that is answered.
func (k *desk) revokeAgainstStart(id string, revocations *sync.Map) string {
	yes := schemas.ReplyRequest{PromptID: k.prompted(id), Decision: schemas.DecisionAllow, Remember: schemas.RememberSession}
	grant := must(k.approver.Reply(k.ctx, yes)).Grants[0].ID
	granted, revoked := batchOf(id+"-granted", Pay, Wire), batchOf(id+"-revoked", Pay, Wire)
	granted.SessionID, revoked.SessionID = id, id
	k.wantEnd(granted, schemas.StatusSuccess, 1)
	revocations.Store(revoked.BatchID, grant)
	k.wantEnd(revoked, schemas.StatusDenied, 0)
	return "denied"
}
