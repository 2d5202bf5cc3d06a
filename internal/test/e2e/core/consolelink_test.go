package core

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

func TestConsoleLinksLogInAsTheIdentityThatAsked(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	finance := "TOOLBUS_URL=" + d.AddIdentity("finance", schemas.RoleApprover).URL
	elsewhere := func(env string, args ...string) daemontest.Output {
		return daemontest.Run(t, daemontest.Command(t, []string{env}, append([]string{"console"}, args...)...))
	}
	for name, output := range map[string]daemontest.Output{
		"approver": d.CLI("console"), "observer": d.CLI("console", "--as", "observer"), "finance": elsewhere(finance, "--url", d.HTTP),
	} {
		code, ok := strings.CutPrefix(strings.TrimSpace(output.Stdout), d.HTTP+"/#/login/")
		if !ok {
			t.Fatalf("%s: %+v", name, output)
		}
		httpCaller{t, d.HTTP, ""}.expect("POST /console/login", `{"code":"`+code+`"}`, http.StatusOK, `"name":"`+name+`"`)
	}
	for advice, output := range map[string]daemontest.Output{
		"with --url":         elsewhere(finance),
		"has the role agent": elsewhere("TOOLBUS_URL="+d.URL(schemas.RoleAgent), "--url", d.HTTP),
		"refused the token":  elsewhere("TOOLBUS_URL="+d.Login("finance", "wrong").URL, "--url", d.HTTP),
		"not a toolbus":      elsewhere(finance, "--url", d.HTTP+"/other"),
		"not an address":     elsewhere(finance, "--url", "localhost:7420"),
	} {
		if output.Status != 1 || !strings.Contains(output.Stderr, advice) {
			t.Errorf("want %q, got %+v", advice, output)
		}
	}
	d.Kill()
	if output := d.CLI("console"); output.Status != 3 {
		t.Errorf("with no daemon: %+v", output)
	}
	if strings.Contains(d.Log(), "/#/login/") {
		t.Errorf("a link is in the log:\n%s", d.Log())
	}
}

func TestServePrintsALinkOnATerminal(t *testing.T) {
	t.Parallel()
	address := daemontest.FreeAddress(t)
	serve := daemontest.Command(t, []string{"TOOLBUS_LISTEN=127.0.0.1:0", "TOOLBUS_HTTP_LISTEN=" + address}, "serve")
	terminal, err := pty.Start(serve)
	if err != nil {
		testenv.Missing(t, "no pseudo-terminal: %v", err)
	}
	t.Cleanup(func() {
		_ = serve.Wait()
		terminal.Close()
	})
	for lines := bufio.NewScanner(terminal); lines.Scan(); {
		if _, code, found := strings.Cut(lines.Text(), address+"/#/login/"); found {
			httpCaller{t, "http://" + address, ""}.expect("POST /console/login", `{"code":"`+code+`"}`, http.StatusOK, `"name":"approver"`)
			return
		}
	}
	t.Fatal("serve printed no link")
}

func TestAConsoleLinkComesOverTLS(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, daemontest.WithTLS(testenv.Certificate(t)))
	if link := d.MustCLI("console"); !strings.HasPrefix(link, "https://127.0.0.1:") {
		t.Errorf("got %s", link)
	}
	untrusting := daemontest.Run(t, daemontest.Command(t, []string{"TOOLBUS_DATA_DIR=" + d.DataDir}, "console"))
	if !strings.Contains(untrusting.Stderr, "set TOOLBUS_TLS_CA") {
		t.Errorf("got %+v", untrusting)
	}
}
