//go:build unix

package workspace

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"go.uber.org/goleak"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/natstest"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

const patience = 2 * time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// harness serves a workspace on a real NATS server, and sends it what a daemon would. Tests act between a plan and
// its invoke, where a daemon would leave them no room.
type harness struct {
	*Workspace
	t        *testing.T
	nc       *nats.Conn
	instance string
	// dir is the workspace, a folder "ws" in base.
	base, dir string
}

type args map[string]any

func start(t *testing.T, files map[string]string, configure ...func(*Options)) *harness {
	t.Helper()
	t.Parallel()
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	h := &harness{t: t, base: base, dir: filepath.Join(base, "ws")}
	must(t, os.Mkdir(h.dir, 0o755))
	for name, content := range files {
		h.put(name, content)
	}
	options := Options{Dir: h.dir}
	for _, change := range configure {
		change(&options)
	}
	h.Workspace, err = New(options)
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	h.serve()
	return h
}

func hiding(names ...string) func(*Options) {
	return func(options *Options) {
		for _, name := range names {
			options.Hidden = append(options.Hidden, filepath.Join(options.Dir, name))
		}
	}
}

func (h *harness) serve() {
	server := natstest.Server(h.t)
	h.nc = natstest.Connect(h.t, server)
	instances := make(chan string, 16)
	answer(h, bus.Announce, func(announcement schemas.Announcement) schemas.Announced {
		instances <- announcement.Instance
		return schemas.Announced{}
	})
	conn := natstest.Connect(h.t, server, bus.As(bus.OwnWorker))
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = worker.Serve(ctx, conn, h.Source(), worker.Logger(slog.New(slog.NewTextHandler(h.t.Output(), nil)))) // ends with the connection
	}()
	h.t.Cleanup(func() {
		conn.Close()
		stop()
		<-served
	})
	h.instance = receive(h.t, instances)
}

// answer handles one of the worker's verbs.
func answer[Request, Reply any](h *harness, verb bus.Verb[Request, Reply], handle func(Request) Reply) {
	_, err := h.nc.Subscribe(verb.Subject(bus.OwnWorker), func(msg *nats.Msg) {
		var request Request
		incoming, err := wire.Open(msg)
		if err == nil {
			err = wire.Unmarshal(incoming.Data, &request)
		}
		_ = verb.Respond(h.nc, msg.Reply, handle(request), err)
	})
	must(h.t, err)
	must(h.t, h.nc.Flush())
}

func (h *harness) subject(verb string) string {
	return bus.FamilyCall.Subject(bus.OwnWorker, h.instance, verb)
}

func (h *harness) request(verb string, request, reply any) {
	msg, err := h.nc.Request(h.subject(verb), encode(request), patience)
	if err == nil {
		err = json.Unmarshal(msg.Data, reply)
	}
	if err != nil {
		h.t.Errorf("%s: %v", verb, err)
	}
}

// planned is a call that has been planned, and may be invoked with all that its plan asked for.
type planned struct {
	schemas.Plan
	h    *harness
	key  string
	call schemas.Call
}

func (h *harness) plan(tool string, arguments args, earlier ...planned) planned {
	p := planned{h: h, key: nuid.Next(), call: schemas.Call{Name: tool, Arguments: encode(arguments)}}
	request := schemas.PlanRequest{CallKey: p.key, Name: tool, Arguments: p.call.Arguments}
	for _, before := range earlier {
		request.Earlier = append(request.Earlier, before.call)
	}
	h.request(bus.CallPlan, request, &p.Plan)
	return p
}

func (p planned) invoke() schemas.Answer {
	if p.Error != nil {
		return schemas.Answer{Error: p.Error}
	}
	var answer schemas.Answer
	p.h.request(bus.CallInvoke, schemas.Invocation{
		CallKey: p.key, Attempt: 1, CallRef: schemas.CallRef{Name: p.call.Name}, Arguments: p.call.Arguments,
		Permissions: p.Permissions, Precondition: p.Precondition, StartBy: time.Now().Add(patience),
	}, &answer)
	return answer
}

func (h *harness) call(tool string, arguments args) schemas.Answer {
	return h.plan(tool, arguments).invoke()
}

func succeeds[Out any](t *testing.T, answer schemas.Answer) Out {
	t.Helper()
	if answer.Error != nil {
		t.Fatalf("the call failed: %v", answer.Error)
	}
	var out Out
	must(t, json.Unmarshal(answer.Output, &out))
	return out
}

func fails(t *testing.T, answer schemas.Answer, code schemas.Code, mention string) {
	t.Helper()
	if answer.Error == nil || answer.Error.Code != code || !strings.Contains(answer.Error.Message, mention) {
		t.Errorf("got error %v and output %.200s, want %s that mentions %q", answer.Error, answer.Output, code, mention)
	}
}

func (h *harness) path(name string) string { return filepath.Join(h.dir, name) }

// put makes a file, or a link if the content is "-> target".
func (h *harness) put(name, content string) {
	h.t.Helper()
	must(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	_ = os.Remove(h.path(name))
	if target, isLink := strings.CutPrefix(content, "-> "); isLink {
		must(h.t, os.Symlink(target, h.path(name)))
		return
	}
	must(h.t, os.WriteFile(h.path(name), []byte(content), 0o644))
}

func (h *harness) holds(name, want string) {
	h.t.Helper()
	if got, err := os.ReadFile(h.path(name)); err != nil || string(got) != want {
		h.t.Errorf("%s holds %.200q (%v), want %.200q", name, got, err, want)
	}
}

func (h *harness) lacks(name string) {
	h.t.Helper()
	if _, err := os.Lstat(h.path(name)); err == nil {
		h.t.Errorf("%s exists", name)
	}
}

func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if got, want := encode(got), encode(want); string(got) != string(want) {
		t.Errorf("got  %.600s\nwant %.600s", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}
