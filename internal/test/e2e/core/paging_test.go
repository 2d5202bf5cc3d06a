package core

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/toolbus/toolbus/bus/approver"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

func TestAListReadInSmallPagesHasEachEntryOnce(t *testing.T) {
	t.Parallel()
	const count, page = 5, 2
	ctx, d := t.Context(), daemontest.Start(t, daemontest.WithWorkspace(t.TempDir()))
	agent := d.Agent()
	person, err := approver.New(d.Conn(schemas.RoleApprover))
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(person, err)
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("note", i))
		check(agent.Run(ctx, schemas.RunRequest{SessionID: "s", BatchID: names[i], ReturnOn: schemas.ReturnOnPermission, Calls: []schemas.Call{
			{Name: "write_file", Arguments: json.RawMessage(`{"path":"` + names[i] + `","content":""}`)},
		}}))
	}

	prompts, err := person.Pending(ctx, schemas.PendingRequest{Limit: page})
	check(prompts, err)
	var asked, granted, listed []string
	for _, prompt := range prompts {
		asked = append(asked, prompt.BatchID)
		check(person.Reply(ctx, schemas.ReplyRequest{PromptID: prompt.PromptID, Decision: schemas.DecisionAllow, Remember: schemas.RememberAlways}))
	}
	grants, err := person.Grants(ctx, schemas.GrantsRequest{Limit: page})
	check(grants, err)
	for _, grant := range grants {
		granted = append(granted, grant.Target)
	}
	slices.Sort(granted)
	for batch, err := range person.Batches(ctx, schemas.BatchesRequest{Limit: page}) {
		check(batch, err)
		listed = slices.Insert(listed, 0, batch.BatchID)
	}
	if !slices.Equal(asked, names) || !slices.Equal(granted, names) || !slices.Equal(listed, names) {
		t.Errorf("prompts %q, grants %q and batches %q; want %q in each", asked, granted, listed, names)
	}

	whole, err := person.Catalog(ctx, schemas.CatalogRequest{})
	check(whole, err)
	paged, err := person.Catalog(ctx, schemas.CatalogRequest{Limit: page})
	check(paged, err)
	if len(whole.Tools) <= page || !slices.EqualFunc(paged.Tools, whole.Tools, func(a, b schemas.ListedTool) bool { return a.Name == b.Name }) {
		t.Errorf("the catalog has %d tools in pages, and %d in one", len(paged.Tools), len(whole.Tools))
	}
}
