package core

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestWhatAToolDeclaresCountsBesideWhatItAsksOrPlans(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, permitPolicy(`{effect: allow}`, `{id: sealed, effect: deny, path: "signoff/**"}`)+`sources:
  - id: desk
    tools:
      roam: {asks: true, permissions: [{kind: path, target_from: /path, level: write}]}
`)
	declared := []schemas.Permission{{Kind: schemas.KindPath, TargetFrom: "/tag", Level: schemas.LevelWrite}}
	asking := permitTool("sign", declared)
	asking.Asks = true
	worker.AddRaw(d.source, asking, d.note)
	worker.AddPlanned(d.source, permitTool("stamp", declared), d.plan, func(context.Context, *worker.Call, permitArguments) (string, error) {
		return "stamped", nil
	})
	d.must(d.source.Announced(d.ctx))

	d.expect(d.runEach(
		`sign {"tag":"signoff/1"}`, `stamp {"tag":"signoff/1","path":"a"}`, `stamp {"tag":"a","path":"signoff/1"}`, `roam {"path":"signoff/1","host":"a.example"}`,
		`sign {"tag":"a"}`, `stamp {"tag":"a","path":"b"}`, `roam {"path":"a","host":"a.example"}`,
	), "permission_denied", "permission_denied", "permission_denied", "permission_denied", "success", "success", "success")
	explained, err := d.approver.Explain(d.ctx, schemas.ExplainRequest{Agent: "agent", Name: "stamp", Arguments: json.RawMessage(`{"tag":"signoff/1","path":"a"}`)})
	d.must(err)
	d.says(explained.Reason, `"sealed"`)
}

func TestAnOverrideOfNoToolIsReported(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, "sources:\n  - {id: desk, tools: {pya: {timeout: 1s}}}\n")
	d.says(d.MustCLI("tools", "--all"), `config overrides the tool "pya"`)
}

func TestAWorkerRefusesLimitsThatItCannotEnforce(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		permitPolicy(`{effect: deny, path: "**/*.pem"}`),
		"sources:\n  - {id: workspace, tools: {fetch_url: {permissions: [{kind: tool, target: web, level: admin}]}}}\n",
	} {
		path := filepath.Join(t.TempDir(), "toolbus.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		refused := daemontest.Run(t, daemontest.Command(t, nil, "worker", "--config", path, "--workspace", t.TempDir()))
		if refused.Status == 0 {
			t.Error("the worker ended well")
		}
		(&permitDesk{t: t}).says(refused.Stderr, "toolbus.yaml:", "move it to the daemon's config")
	}
}

func TestABatchsExtensionsGoOnlyWhereConfigNamesThem(t *testing.T) {
	t.Parallel()
	d := openPermitDesk(t, "sources:\n  - {id: crm, extensions: [crm_token]}\n")
	crm := worker.NewSource("crm", "CRM", "Customers.")
	worker.AddRaw(crm, permitTool("customer", []schemas.Permission{}), d.note)
	d.serve(crm)

	request := d.request(`customer`, `free`, `free`, `customer`)
	request.Extensions = schemas.Extensions{"crm_token": json.RawMessage(`"c"`), "mail_token": json.RawMessage(`"m"`)}
	request.Calls[2].Extensions = schemas.Extensions{"own": json.RawMessage(`"o"`)}
	request.Calls[3].Extensions = request.Calls[2].Extensions
	batch := d.send(request)
	d.expect(batch, "success", "success", "success", "success")
	for i, want := range []string{`{"crm_token":"c"}`, `null`, `{"own":"o"}`, `{"crm_token":"c","own":"o"}`} {
		if got := d.asJSON(d.ran(batch)[i].Extensions); got != want {
			t.Errorf("call %d got %s, want %s", i, got, want)
		}
	}
}
