package core

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/natstest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

func TestAFailedStartIsOneLineThatSaysWhatToDo(t *testing.T) {
	t.Parallel()
	running := daemontest.Start(t)
	for want, option := range map[string]daemontest.Option{
		"another toolbus is using the data folder":    daemontest.WithDataDir(running.DataDir),
		"is in use: set TOOLBUS_LISTEN":               daemontest.WithEnv("TOOLBUS_LISTEN=" + strings.TrimPrefix(running.NATS, "nats://")),
		"TOOLBUS_HTTP_LISTEN":                         daemontest.WithEnv("TOOLBUS_HTTP_LISTEN=" + strings.TrimPrefix(running.HTTP, "http://")),
		"TOOLBUS_POOL_SIZE must be at least 1, got 0": daemontest.WithEnv("TOOLBUS_POOL_SIZE=0"),
		`toolbus.yaml:2: unknown key "polcy"`:         daemontest.WithConfig("# mine\npolcy: {}"),
		"there is no key":                             daemontest.WithEnv("TOOLBUS_NATS_URL=" + running.NATS),
	} {
		if said := daemontest.StartError(t, option); !strings.Contains(said, want) || strings.Count(said, "\n") != 1 {
			t.Errorf("want one line with %q, got:\n%s", want, said)
		}
	}
	running.MustCLI("status")
}

func TestPortZeroPicksFreePorts(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, daemontest.WithEnv("TOOLBUS_LISTEN=127.0.0.1:0", "TOOLBUS_HTTP_LISTEN=127.0.0.1:0"))
	d.MustCLI("status")
	if got := statusWithToken(t, http.DefaultClient, d.HTTP, d.Token(schemas.RoleAgent)); got != http.StatusOK {
		t.Errorf("%s answered %d", d.HTTP, got)
	}
}

// statusWithToken is the HTTP status of asking who the token's owner is.
func statusWithToken(t *testing.T, client *http.Client, base, token string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, base+"/v1/me", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestWithACertificateNATSAndHTTPTakeOnlyTLS(t *testing.T) {
	t.Parallel()
	cert, key := testenv.Certificate(t)
	d := daemontest.Start(t, daemontest.WithTLS(cert, key))
	d.MustCLI("status")
	doubting := daemontest.Run(t, daemontest.Command(t, []string{"TOOLBUS_URL=" + d.URL(schemas.RoleObserver)}, "status"))
	if doubting.Status == 0 || !strings.Contains(doubting.Stderr, "TOOLBUS_TLS_CA") || !d.Conn(schemas.RoleAgent).TLSRequired() {
		t.Errorf("a client that does not know the certificate: %+v", doubting)
	}

	trusted := x509.NewCertPool()
	if pem, err := os.ReadFile(cert); err != nil || !trusted.AppendCertsFromPEM(pem) {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	host, secure := strings.CutPrefix(d.HTTP, "https://")
	token := d.Token(schemas.RoleAgent)
	if !secure || statusWithToken(t, client, d.HTTP, token) != http.StatusOK || statusWithToken(t, client, "http://"+host, token) == http.StatusOK {
		t.Errorf("%s is not served with TLS alone", d.HTTP)
	}
}

func TestAPlainServerIsUsedOnlyAsATrustedBus(t *testing.T) {
	t.Parallel()
	srv, dir := natstest.Server(t), t.TempDir()
	options := []daemontest.Option{
		daemontest.WithDataDir(dir), daemontest.WithEnv("TOOLBUS_NATS_URL=" + srv.ClientURL()), daemontest.WithWorkspace(t.TempDir()),
	}
	operatorShell(t, dir, []string{"TOOLBUS_DATA_DIR=" + dir}, "toolbus nats-config")
	if said := daemontest.StartError(t, options...); !strings.Contains(said, "TOOLBUS_TRUSTED_BUS") {
		t.Errorf("it said:\n%s", said)
	}

	d := daemontest.Start(t, append(options, daemontest.WithEnv("TOOLBUS_TRUSTED_BUS=true"))...)
	d.WaitLog("fsync is the server's setting")
	d.MustCLI("status")
	anyone := natstest.Connect(t, srv)
	batch, err := bus.Run.Call(t.Context(), anyone, "agent",
		schemas.RunRequest{SessionID: "s", BatchID: "b", Calls: []schemas.Call{{Name: "list_files"}}})
	if err != nil || len(batch.Results) != 1 || batch.Results[0].Status != schemas.StatusSuccess {
		t.Errorf("a client with no token: %+v, %v", batch, err)
	}
	if _, err := bus.Tools.Call(t.Context(), anyone, "newcomer", schemas.ToolsRequest{}); bus.Refusal(err).Code != schemas.CodeForbidden {
		t.Errorf("a name that was never added: %v", err)
	}
	if statusWithToken(t, http.DefaultClient, d.HTTP, "guess") != http.StatusUnauthorized ||
		statusWithToken(t, http.DefaultClient, d.HTTP, d.Token(schemas.RoleAgent)) != http.StatusOK {
		t.Error("tokens do not guard HTTP")
	}
}

func TestAFrozenDaemonKeepsItsFolderAndAnswersOnceThawed(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	agent := defaultCaller(t, d, schemas.RoleAgent)
	d.Freeze()
	daemontest.Eventually(t, "the daemon to fall silent", func() bool { return agent.nc.FlushTimeout(100*time.Millisecond) != nil })
	if said := daemontest.StartError(t, daemontest.WithDataDir(d.DataDir)); !strings.Contains(said, "another toolbus") {
		t.Errorf("a second daemon said:\n%s", said)
	}
	d.Thaw()
	mustVerb(agent, bus.Tools, schemas.ToolsRequest{})
}
