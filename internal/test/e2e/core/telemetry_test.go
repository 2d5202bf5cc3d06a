package core

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/bus/agent"
	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

const (
	agentTraceID = "0af7651916cd43dd8448eb211c80319c"
	agentSpanID  = "b7ad6b7169203331"
	// untraceable is in arguments, extensions and a model's made-up name, and so must be in no span or label.
	untraceable = "not_for_telemetry"
)

// spanCollector is an OTLP endpoint that keeps spans by name.
type spanCollector struct {
	t     *testing.T
	mu    sync.Mutex
	spans map[string]*tracepb.Span
}

func (c *spanCollector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request collectorpb.ExportTraceServiceRequest
	if err := proto.Unmarshal(body, &request); err != nil || bytes.Contains(body, []byte(untraceable)) {
		c.t.Errorf("%v: %q", err, body)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if c.spans[span.GetName()] != nil {
					c.t.Errorf("a second span %q", span.GetName())
				}
				c.spans[span.GetName()] = span
			}
		}
	}
}

// runObservedBatch runs an own tool, an outside one and a made-up one behind a prompt. It returns the span in the
// outside handler's context.
func runObservedBatch(t *testing.T, d *daemontest.Daemon, whileAsking func()) (spanID string) {
	source := worker.NewSource("probe", "Probe", "Looks at its context.")
	worker.Add(source, worker.Tool{Name: "look", Description: "Names its span."}, func(ctx context.Context, _ *worker.Call, _ struct{}) (string, error) {
		return trace.SpanContextFromContext(ctx).SpanID().String(), nil
	})
	d.Serve(source)
	var request schemas.RunRequest
	err := json.Unmarshal([]byte(`{"session_id":"s","batch_id":"b","extensions":{"token":"`+untraceable+`"},"calls":[{"name":"look"},
		{"name":"write_file","arguments":{"path":"a.txt","content":"`+untraceable+`"}},{"name":"`+untraceable+`"}]}`), &request)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(agent.WithTraceparent(t.Context(), "00-"+agentTraceID+"-"+agentSpanID+"-01"), daemontest.Patience)
	defer cancel()
	request.ReturnOn = schemas.ReturnOnPermission
	asked, err := bus.Run.Call(ctx, d.Conn(schemas.RoleAgent), "agent", request)
	if err != nil || len(asked.PromptIDs) != 1 {
		t.Fatalf("%+v, %v", asked, err)
	}
	whileAsking()
	mustVerb(defaultCaller(t, d, schemas.RoleApprover), bus.Reply, schemas.ReplyRequest{PromptID: asked.PromptIDs[0], Decision: schemas.DecisionAllow})
	done := mustVerb(defaultCaller(t, d, schemas.RoleAgent), bus.Get, schemas.GetRequest{SessionID: "s", BatchID: "b"})
	if len(done.Results) != 3 || json.Unmarshal(done.Results[0].Output, &spanID) != nil {
		t.Fatalf("%+v", done)
	}
	return spanID
}

func TestABatchIsOneConnectedTraceAcrossACrash(t *testing.T) {
	t.Parallel()
	collector := &spanCollector{t: t, spans: map[string]*tracepb.Span{}}
	server := httptest.NewServer(collector)
	t.Cleanup(server.Close)
	variable, _, _ := strings.Cut(readPermitSection(t, "monitoring.md", "Traces").block("sh"), "=")
	d := daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()), daemontest.WithEnv(variable+"="+server.URL, "OTEL_BSP_SCHEDULE_DELAY=20"))
	var spans map[string]*tracepb.Span
	awaitSpan := func(names ...string) {
		daemontest.Eventually(t, strings.Join(names, ", "), func() bool {
			collector.mu.Lock()
			defer collector.mu.Unlock()
			spans = maps.Clone(collector.spans)
			return !slices.ContainsFunc(names, func(name string) bool { return spans[name] == nil })
		})
	}
	var crashed uint64
	inHandler := runObservedBatch(t, d, func() {
		awaitSpan("execute_tool")
		crashed = uint64(time.Now().UnixNano())
		d.Restart()
	})
	parents := map[string]string{
		"toolbus.batch": "", "toolbus.prompt": "toolbus.batch", "execute_tool": "toolbus.batch", "execute_tool look": "toolbus.batch",
		"execute_tool write_file": "toolbus.batch", "run write_file": "execute_tool write_file",
	}
	awaitSpan(slices.Collect(maps.Keys(parents))...)
	for name, span := range spans {
		want := agentSpanID
		if name != "toolbus.batch" {
			want = hex.EncodeToString(spans[parents[name]].GetSpanId())
		}
		failed := span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR
		if hex.EncodeToString(span.GetTraceId()) != agentTraceID || hex.EncodeToString(span.GetParentSpanId()) != want || failed != (name == "execute_tool") {
			t.Errorf("want the parent %s: %v", want, span)
		}
	}
	if want := hex.EncodeToString(spans["execute_tool look"].GetSpanId()); inHandler != want {
		t.Errorf("the handler's span is %s, want %s", inHandler, want)
	}
	if prompt := spans["toolbus.prompt"]; prompt.GetStartTimeUnixNano() > crashed || prompt.GetEndTimeUnixNano() < crashed {
		t.Errorf("the prompt's span does not cover the crash: %v", prompt)
	}
}

func scrapeMetrics(t *testing.T, d *daemontest.Daemon, wanted ...string) (text string) {
	t.Helper()
	daemontest.Eventually(t, strings.Join(wanted, ", "), func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, d.HTTP+"/metrics", nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body)
		text = string(body)
		return !slices.ContainsFunc(wanted, func(line string) bool { return !strings.Contains(text, "\n"+line+"\n") })
	})
	return text
}

func TestMetricsCountABatchAndAreThoseOfTheManual(t *testing.T) {
	t.Parallel()
	receiver := &hookReceiver{t: t, address: daemontest.FreeAddress(t)}
	receiver.listen()
	d := daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()), daemontest.WithConfig(receiver.config()))
	if got := runObservedBatch(t, d, func() { scrapeMetrics(t, d, "toolbus_waiting_prompts 1") }); got != agentSpanID {
		t.Errorf("with tracing off, the handler's span is %s", got)
	}
	text := scrapeMetrics(t, d,
		`toolbus_calls_total{source="probe",status="success",tool="look"} 1`, `toolbus_calls_total{source="(unknown)",status="error",tool="(unknown)"} 1`,
		`toolbus_call_duration_seconds_count{source="workspace"} 1`, `toolbus_prompts_total{by="person",decision="allow"} 1`,
		`toolbus_webhook_attempts_total{outcome="delivered",webhook="chat"} 3`, "toolbus_batch_duration_seconds_count 1",
		"toolbus_waiting_prompts 0", "toolbus_daemons 1", "toolbus_store_up 1")
	names := func(pattern, text string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		slices.Sort(found)
		return found
	}
	served, documented := names(`# TYPE (toolbus_\w+)`, text), names(`\n\| .(toolbus_\w+)`, readPermitSection(t, "monitoring.md", "Metrics").text)
	if !slices.Equal(served, documented) || strings.Contains(text, untraceable) {
		t.Errorf("the manual has %v, and the daemon:\n%s", documented, text)
	}
}
