package core

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

const (
	hookSecret = "whsec_YSB0ZXN0IGtleSwgdGhpcnR5LXR3byBieXRlcyBpbiBhbGw="
	hookPath   = "/private-path"
	hookSender = "this daemon sends the webhook"
)

// hookReceiver keeps the events whose signatures it has verified.
type hookReceiver struct {
	t       *testing.T
	address string

	mu     sync.Mutex
	events []cloudevents.Event
}

// config is the manual's sample, with this receiver's address.
func (r *hookReceiver) config() string {
	page, err := os.ReadFile(testenv.Root(r.t, "docs", "webhooks.md"))
	if err != nil {
		r.t.Fatal(err)
	}
	sample := permitSection{r.t, string(page)}.block("yaml")
	return strings.NewReplacer("https://chat.example.com/toolbus", "http://"+r.address+hookPath, "${HOOK_SECRET}", hookSecret).Replace(sample)
}

func (r *hookReceiver) listen() *httptest.Server {
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", r.address)
	if err != nil {
		r.t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r, ReadHeaderTimeout: daemontest.Patience}}
	server.Start()
	r.t.Cleanup(server.Close)
	return server
}

func (r *hookReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	var event cloudevents.Event
	verifier, _ := standardwebhooks.NewWebhook(hookSecret)
	for _, err := range []error{verifier.Verify(body, request.Header), event.UnmarshalJSON(body), event.Validate()} {
		if err != nil {
			r.t.Errorf("%v: %s", err, body)
		}
	}
	if request.Header.Get("webhook-id") != event.ID() || request.Header.Get("Content-Type") != cloudevents.ApplicationCloudEventsJSON {
		r.t.Errorf("headers: %v", request.Header)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

// await wants all of the session's stored events, in order, and nothing else but so many repeats.
func (r *hookReceiver) await(agent verbCaller, count, repeats int) []cloudevents.Event {
	r.t.Helper()
	var want, got []string
	for _, event := range mustVerb(agent, bus.AgentEvents, schemas.EventsRequest{SessionID: "heard", Types: []schemas.EventType{
		schemas.EventPermissionRequested, schemas.EventPermissionDecided, schemas.EventBatchCompleted,
	}}).Events {
		want = append(want, event.ID)
	}
	var events []cloudevents.Event
	daemontest.Eventually(r.t, "the last event", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		events = slices.Clone(r.events)
		return len(events) > 0 && events[len(events)-1].ID() == want[len(want)-1]
	})
	for _, event := range events {
		got = append(got, event.ID())
	}
	if len(want) != count || len(got) > count+repeats || !slices.Equal(slices.Compact(slices.Clone(got)), want) {
		r.t.Fatalf("got %v, want %d: %v", got, count, want)
	}
	return events
}

func runEmptyBatches(agent verbCaller, session, prefix string) {
	for i := range 5 {
		mustVerb(agent, bus.Run, schemas.RunRequest{SessionID: session, BatchID: fmt.Sprint(prefix, i), Calls: []schemas.Call{}})
	}
}

func TestAReceiverGetsEveryEventAfterItAndTheDaemonWereDown(t *testing.T) {
	t.Parallel()
	receiver := &hookReceiver{t: t, address: daemontest.FreeAddress(t)}
	server := receiver.listen()
	d := daemontest.Start(t, daemontest.WithConfig("{}"), daemontest.WithWorkspace(t.TempDir()), daemontest.WithEnv("TOOLBUS_PUBLIC_URL=https://bus.example"))
	agent := defaultCaller(t, d, schemas.RoleAgent)
	runEmptyBatches(agent, "before", "b")
	d.SetConfig(receiver.config())
	d.WaitLog("config reloaded")
	runEmptyBatches(agent, "heard", "up")
	receiver.await(agent, 5, 0)

	server.Close()
	prompt := mustVerb(agent, bus.Run, schemas.RunRequest{
		SessionID: "heard", BatchID: "asks", ReturnOn: schemas.ReturnOnPermission,
		Calls: []schemas.Call{{Name: "write_file", Arguments: json.RawMessage(`{"path":"a.txt","content":"hi"}`)}},
	}).PromptIDs[0]
	runEmptyBatches(agent, "heard", "down")
	d.WaitLog("cannot deliver to a webhook")
	d.Restart()
	mustVerb(defaultCaller(t, d, schemas.RoleApprover), bus.Reply, schemas.ReplyRequest{PromptID: prompt, Decision: schemas.DecisionDeny})
	mustVerb(agent, bus.Get, schemas.GetRequest{SessionID: "heard", BatchID: "asks"})
	receiver.listen()

	// Closing the receiver may have cut off its answer to the fifth event.
	events := receiver.await(agent, 13, 1)
	asked := events[slices.IndexFunc(events, func(event cloudevents.Event) bool { return event.Type() == string(schemas.EventPermissionRequested) })]
	if link := asked.Extensions()["link"]; link != "https://bus.example/#/inbox/"+prompt {
		t.Errorf("the link is %v", link)
	}
	if log := d.Log(); strings.Contains(log, hookPath) || strings.Contains(log, strings.TrimPrefix(hookSecret, "whsec_")) {
		t.Errorf("the log has a secret:\n%s", log)
	}
}

func TestOneDaemonOfAClusterSendsAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	receiver := &hookReceiver{t: t, address: daemontest.FreeAddress(t)}
	receiver.listen()
	cluster := daemontest.StartCluster(t)
	first := cluster.Start(daemontest.WithConfig(receiver.config()))
	first.WaitLog(hookSender)
	second := cluster.Start(daemontest.WithConfig(receiver.config()))
	agent := defaultCaller(t, first, schemas.RoleAgent)
	runEmptyBatches(agent, "heard", "both")
	receiver.await(agent, 5, 0)
	if strings.Contains(second.Log(), hookSender) {
		t.Error("both daemons send")
	}
	first.Kill()
	runEmptyBatches(agent, "heard", "second")
	receiver.await(agent, 10, 1)

	first.Restart()
	second.Stop()
	runEmptyBatches(agent, "heard", "first")
	receiver.await(agent, 15, 2)
}

func TestCheckAndServeRefuseABadWebhook(t *testing.T) {
	t.Parallel()
	const config = "webhooks:\n- {id: a, url: 'http://127.0.0.1:1', secret: hunter2, events: [batch.done]}"
	path := filepath.Join(t.TempDir(), "toolbus.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	checked := daemontest.Run(t, daemontest.Command(t, nil, "check", path))
	for _, said := range []string{checked.Stderr, daemontest.StartError(t, daemontest.WithConfig(config))} {
		if checked.Status == 0 || !strings.Contains(said, "toolbus.yaml:2: the webhook needs a secret") || !strings.Contains(said, "batch.done") || strings.Contains(said, "hunter2") {
			t.Errorf("status %d: %s", checked.Status, said)
		}
	}
}
