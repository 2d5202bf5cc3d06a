package chaos

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
)

var (
	full = flag.Bool("full", false, "run over 10,000 batches and 100 faults, in place of the one-minute version")
	seed = flag.Uint64("seed", 0, "picks the faults' victims and lengths; 0 for any")
)

const playerPackage = "./internal/test/chaos/player"

func TestMain(m *testing.M) { daemontest.Main(m) }

func TestPromisesHoldWhileEverythingIsKilledFrozenAndCutOff(t *testing.T) {
	t.Parallel()
	plan := storm{
		kinds: []kind{daemonKind, workerKind, natsNode, approverKind, agentKind}, harms: []harm{kill, freeze, cutOff},
		faults: 15, batches: 100, gap: 2 * time.Second, pace: 100 * time.Millisecond,
	}
	if *full {
		plan.faults, plan.batches, plan.gap, plan.pace = 105, 10_001, 2500*time.Millisecond, 35*time.Millisecond
	}
	wantNoBreach(t, plan, endure(t, plan, daemontest.Build(t, playerPackage), 2*daemontest.Patience))
}

func TestNoOutcomeIsUnknownWhenOnlyDaemonsAreKilled(t *testing.T) {
	t.Parallel()
	plan := daemonKills
	if *full {
		plan.faults, plan.batches = 40, 2000
	}
	v := endure(t, plan, daemontest.Build(t, playerPackage), 2*daemontest.Patience)
	wantNoBreach(t, plan, v)
	if v.unknown() > 0 {
		t.Errorf("%d outcomes are unknown", v.unknown())
	}
}

var daemonKills = storm{
	kinds: []kind{daemonKind}, harms: []harm{kill}, faults: 5, batches: 50, gap: 3 * time.Second, pace: 100 * time.Millisecond,
}

// endure runs a storm, gives the batches so long to finish after it, and checks them.
func endure(t *testing.T, plan storm, player string, toFinish time.Duration) *verdict {
	chosen := *seed
	if chosen == 0 {
		chosen = rand.Uint64()
	}
	t.Logf("-seed %d", chosen)
	s := setStage(t, player, plan.pace)
	faults := s.weather(plan, rand.New(rand.NewPCG(chosen, 0)))
	calm := time.Now()
	s.settle(toFinish)
	t.Logf("settled %s after the last fault", time.Since(calm).Round(time.Millisecond))
	s.keep(nil)
	// The diaries are read first: the journal can only be ahead of them.
	notes := s.notes()
	events := s.journal()
	s.keep(events)
	v := check(notes, events)
	t.Logf("%d faults, %d batches, %d calls, %d unknown (%.2f%%); the slowest batch took %s\n%v",
		faults, v.batches, v.calls, v.unknown(), 100*float64(v.unknown())/float64(v.calls), v.slowest.Round(time.Millisecond), v.ends)
	return v
}

func wantNoBreach(t *testing.T, plan storm, v *verdict) {
	t.Helper()
	for what, cases := range v.breaches {
		t.Errorf("%s, %d times:", what, len(cases))
		for _, example := range cases[:min(len(cases), 10)] {
			t.Log("  ", example)
		}
	}
	// Refusing everything would break no promise.
	if v.batches < plan.batches || v.ends["success"] < v.calls/3 {
		t.Errorf("too little was done to prove anything: %d batches, with %v", v.batches, v.ends)
	}
}
