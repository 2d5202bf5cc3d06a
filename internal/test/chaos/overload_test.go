package chaos

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// It runs before the parallel tests. With -full the tool does nothing and the limits are the defaults, so the daemon
// itself is what gives way. Otherwise a slow worker sets the pace, which leaves the processor to other tests.
func TestTenTimesTheLoadIsRefusedAndLeavesNoHarm(t *testing.T) {
	maxActive, slots, callTime, length := 100, 4, 50*time.Millisecond, 3*time.Second
	if *full {
		maxActive, slots, callTime, length = 20_000, 0, 0, 10*time.Second
	}
	d := daemontest.Start(t, daemontest.WithEnv(fmt.Sprint("TOOLBUS_MAX_ACTIVE=", maxActive)))
	k := openDesk(t, d, func(context.Context, *worker.Call) { time.Sleep(callTime) }, worker.MaxConcurrency(slots))
	capacity, memory := k.capacity("before"), peakMemory(d)

	f := &flood{sentAt: make([]atomic.Int64, max(int(10*capacity*length.Seconds()), 3*maxActive))}
	mostActive, over := 0, make(chan time.Duration)
	go func() { over <- f.send(d.Conn(schemas.RoleAgent), length) }()
	var took time.Duration
	for took == 0 {
		select {
		case took = <-over:
		case <-time.After(100 * time.Millisecond):
			mostActive = max(mostActive, must(k.approver.Status(k.ctx)).Daemons[0].ActiveBatches)
		}
	}
	calm := time.Now()
	daemontest.Eventually(t, "every request to be answered", func() bool { return f.answered.Load() == int64(len(f.sentAt)) })
	daemontest.Eventually(t, "the backlog to go", func() bool { return must(k.approver.Status(k.ctx)).Daemons[0].ActiveBatches == 0 })
	recovery := time.Since(calm)
	if len(f.others) > 0 || len(f.refusals) == 0 || len(f.accepted) == 0 || mostActive > maxActive {
		t.Fatalf("%d accepted, %d overloaded, %d batches in memory at once, and other answers: %.500s",
			len(f.accepted), len(f.refusals), mostActive, strings.Join(f.others, "\n"))
	}
	flooded := peakMemory(d)
	for part := range slices.Chunk(f.accepted, 64) {
		var checking sync.WaitGroup
		for _, id := range part {
			if k.started(id, Pay) != 1 {
				t.Fatalf("%s was accepted, and has started %d times", id, k.started(id, Pay))
			}
			checking.Go(func() { k.wantEnd(batchOf(id, Pay), schemas.StatusSuccess, 1) })
		}
		checking.Wait()
	}
	slices.Sort(f.refusals)
	t.Logf("%.0f batches/s before, %.0f/s offered for %s, %.0f/s after", capacity, float64(len(f.sentAt))/took.Seconds(), took, k.capacity("after"))
	t.Logf("%d accepted; %d overloaded, in %s at the median and %s at the 99th percentile; the backlog took %s",
		len(f.accepted), len(f.refusals), f.refusals[len(f.refusals)/2], f.refusals[len(f.refusals)*99/100], recovery)
	t.Logf("at most %d batches in memory; peak memory %s before, %s after", mostActive, memory, flooded)
}

// capacity is how many batches a second complete for callers that wait their turn.
func (k *desk) capacity(name string) float64 {
	var done atomic.Int64
	var lanes sync.WaitGroup
	start := time.Now()
	for lane := range 32 {
		lanes.Go(func() {
			for i := 0; time.Since(start) < time.Second; i++ {
				k.wantEnd(batchOf(fmt.Sprint(name, lane, "-", i), Pay), schemas.StatusSuccess, 1)
				done.Add(1)
			}
		})
	}
	lanes.Wait()
	return float64(done.Load()) / time.Since(start).Seconds()
}

func peakMemory(d *daemontest.Daemon) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.PID()))
	if found := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); found != nil {
		return fmt.Sprint(must(strconv.Atoi(string(found[1])))>>10, " MiB")
	}
	return "not known"
}

// A flood sends at its own pace, whatever the answers. Its lists may be read once all are answered.
type flood struct {
	sentAt   []atomic.Int64
	answered atomic.Int64
	accepted []string
	refusals []time.Duration
	others   []string
}

func (f *flood) send(nc *nats.Conn, length time.Duration) time.Duration {
	inbox := nats.NewInbox() + "."
	sub := must(nc.Subscribe(inbox+"*", func(msg *nats.Msg) { f.hear(strings.TrimPrefix(msg.Subject, inbox), string(msg.Data)) }))
	must(0, sub.SetPendingLimits(-1, -1))
	start, subject := time.Now(), bus.Run.Subject("agent")
	for i := range f.sentAt {
		if early := length*time.Duration(i)/time.Duration(len(f.sentAt)) - time.Since(start); early > time.Millisecond {
			time.Sleep(early)
		}
		f.sentAt[i].Store(time.Now().UnixNano())
		request := fmt.Appendf(nil, `{"session_id":"%d","batch_id":"%[1]d","wait_ms":0,"calls":[{"name":"pay","arguments":{}}]}`, i)
		must(0, nc.PublishRequest(subject, inbox+strconv.Itoa(i), request))
	}
	return time.Since(start).Round(time.Millisecond)
}

func (f *flood) hear(id, reply string) {
	defer f.answered.Add(1)
	switch {
	case strings.Contains(reply, `"code":"overloaded"`):
		f.refusals = append(f.refusals, time.Since(time.Unix(0, f.sentAt[must(strconv.Atoi(id))].Load())))
	case strings.Contains(reply, `"state":`):
		f.accepted = append(f.accepted, id)
	default:
		f.others = append(f.others, reply)
	}
}
