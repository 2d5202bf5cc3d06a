package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

type kind string

const (
	natsNode     kind = "nats"
	daemonKind   kind = "daemon"
	workerKind        = kind(schemas.RoleWorker)
	approverKind      = kind(schemas.RoleApprover)
	agentKind         = kind(schemas.RoleAgent)
)

// A member is a process, and the proxies through which it reaches the cluster.
type member struct {
	*daemontest.Process
	name     string
	lines    []*proxy
	launched time.Time
}

// relaunch waits for a player to be ready for SIGTERM, which ends an agent's load.
func (m *member) relaunch() {
	before := strings.Count(m.Log(), playing)
	m.launched = time.Now()
	m.Launch()
	for before > 0 && m.Running() && strings.Count(m.Log(), playing) == before {
		time.Sleep(10 * time.Millisecond)
	}
}

// A stage is three NATS nodes, two daemons, three workers, two approvers and two agents.
type stage struct {
	t        *testing.T
	cluster  *daemontest.Cluster
	members  map[kind][]*member
	diaries  []string
	observer *approver.Client
}

func setStage(t *testing.T, player string, pace time.Duration) *stage {
	cluster, routes := startProxiedCluster(t)
	s := &stage{t: t, cluster: cluster, members: map[kind][]*member{}}
	for i, node := range s.cluster.Nodes {
		s.join(natsNode, node.Process, routes[i])
	}
	var d *daemontest.Daemon
	for range 2 {
		lines, url := s.dial("")
		d = s.cluster.Start(daemontest.WithConfig(Policy), daemontest.WithEnv("TOOLBUS_NATS_URL="+url))
		s.join(daemonKind, d.Process, lines)
	}
	direct := strings.ReplaceAll(s.cluster.URL, "://", "://observer:"+d.Token(schemas.RoleObserver)+"@")
	s.observer = must(approver.New(d.Connect(daemontest.Login{Name: "observer", URL: direct})))

	cast := func(role kind, count int) {
		for i := range count {
			lines, url := s.dial(fmt.Sprint(role, ":", d.Token(schemas.Role(role)), "@"))
			diary := filepath.Join(t.TempDir(), fmt.Sprint(role, i, ".jsonl"))
			process := daemontest.Spawn(t, []string{"TOOLBUS_URL=" + url}, player,
				"-role", string(role), "-number", fmt.Sprint(i), "-diary", diary, "-pace", pace.String())
			process.WaitLog(playing)
			s.diaries = append(s.diaries, diary)
			s.join(role, process, lines)
		}
	}
	cast(workerKind, 3)
	cast(approverKind, 2)
	daemontest.Eventually(t, "the workers' tools", func() bool {
		tools := must(s.observer.Catalog(t.Context(), schemas.CatalogRequest{})).Tools
		return slices.ContainsFunc(tools, func(tool schemas.ListedTool) bool { return tool.Name == Pay })
	})
	cast(agentKind, 2)
	return s
}

// startProxiedCluster also returns, for each node, the proxies between it and the others.
func startProxiedCluster(t *testing.T) (*daemontest.Cluster, map[int][]*proxy) {
	routes := map[int][]*proxy{}
	return daemontest.StartClusterVia(t, func(from, to int, address string) string {
		p := startProxy(t, address)
		routes[from], routes[to] = append(routes[from], p), append(routes[to], p)
		return p.address
	}), routes
}

// playing is what a player logs once it handles SIGTERM.
const playing = "playing"

func (s *stage) join(role kind, process *daemontest.Process, lines []*proxy) {
	s.members[role] = append(s.members[role], &member{process, fmt.Sprint(role, len(s.members[role])), lines, time.Now()})
}

// dial makes one process its own way to each node.
func (s *stage) dial(login string) (lines []*proxy, url string) {
	var urls []string
	for _, node := range s.cluster.Nodes {
		p := startProxy(s.t, node.Address)
		lines, urls = append(lines, p), append(urls, "nats://"+login+p.address)
	}
	return lines, strings.Join(urls, ",")
}

func (s *stage) notes() (notes []Note) {
	for _, path := range s.diaries {
		notes = append(notes, must(ReadDiary(path))...)
	}
	return notes
}

// sent counts the batches so far, without the cost of decoding them.
func (s *stage) sent() (count int) {
	for _, path := range s.diaries {
		count += strings.Count(string(must(os.ReadFile(path))), `"deed":"`+string(Sending))
	}
	return count
}

// settle ends the load, and gives the batches time to finish. It asks after none, since that could revive one.
func (s *stage) settle(limit time.Duration) {
	ctx, cancel := context.WithTimeout(s.t.Context(), limit)
	defer cancel()
	for _, agent := range s.members[agentKind] {
		agent.Signal(syscall.SIGTERM)
	}
	for ctx.Err() == nil && (slices.ContainsFunc(s.members[agentKind], (*member).Running) || s.unfinished(ctx)) {
		s.superviseDaemons(nil)
		time.Sleep(200 * time.Millisecond)
	}
	for _, agent := range s.members[agentKind] {
		agent.Kill()
	}
}

func (s *stage) unfinished(ctx context.Context) bool {
	// A batch goes from waiting to running, so in this order none slips between the two looks.
	for _, state := range []schemas.State{schemas.StateAwaitingPermission, schemas.StateRunning} {
		for _, err := range s.observer.Batches(ctx, schemas.BatchesRequest{State: state, Brief: true, Limit: 1}) {
			if err != nil {
				s.t.Logf("cannot look for unfinished batches: %v", err)
			}
			return true
		}
	}
	return false
}

// journal reads every event, a session beside another.
func (s *stage) journal() []schemas.Event {
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*daemontest.Patience)
	defer cancel()
	var events [sessions][]schemas.Event
	var reading errgroup.Group
	for i := range sessions {
		reading.Go(func() error {
			for event, err := range s.observer.Events(ctx, schemas.EventsRequest{SessionID: sessionID(i), Limit: 500}) {
				if err != nil {
					return err
				}
				events[i] = append(events[i], event.Event)
			}
			return nil
		})
	}
	if err := reading.Wait(); err != nil {
		s.t.Fatalf("read the journal: %v", err)
	}
	return slices.Concat(events[:]...)
}

// keep saves the logs, diaries and events, for whoever looks into a failure.
func (s *stage) keep(events []schemas.Event) {
	dir := s.t.ArtifactDir()
	save := func(name string, data []byte) { must(0, os.WriteFile(filepath.Join(dir, name), data, 0o600)) }
	for _, members := range s.members {
		for _, m := range members {
			save(m.name+".log", []byte(m.Log()))
		}
	}
	for _, path := range s.diaries {
		save(filepath.Base(path), must(os.ReadFile(path)))
	}
	var lines []byte
	for _, event := range events {
		lines = fmt.Appendf(lines, "%s %s %s\n", event.Time.Format(time.RFC3339Nano), event.Type, event.Data)
	}
	save("events.log", lines)
}

// must is for steps that are not what a test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
