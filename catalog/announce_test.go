package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

func TestBadAnnouncementIsRefusedWholeNamingTheField(t *testing.T) {
	s, _ := alone(t, Options{})
	schema := func(text string) func(*schemas.Source) {
		return func(s *schemas.Source) { s.Tools[1].InputSchema = json.RawMessage(text) }
	}
	permission := func(p schemas.Permission) func(*schemas.Source) {
		return func(s *schemas.Source) { s.Tools[1].Permissions = []schemas.Permission{p} }
	}
	for want, spoil := range map[string]func(*schemas.Source){
		"source.id must":             func(s *schemas.Source) { s.ID = strings.Repeat("a", 129) },
		"source.name":                func(s *schemas.Source) { s.Name = " " },
		"source.description":         func(s *schemas.Source) { s.Description = "" },
		"source.instructions":        func(s *schemas.Source) { s.Instructions = new("\n") },
		"at least one tool":          func(s *schemas.Source) { s.Tools = nil },
		"tools[1].name must":         func(s *schemas.Source) { s.Tools[1].Name = strings.Repeat("a", 65) },
		`"pantry.list"`:              func(s *schemas.Source) { s.Tools[1].Name = "pantry.list" },
		"tools[1].name is used":      func(s *schemas.Source) { s.Tools[1].Name = "good" },
		"tools[1].description":       func(s *schemas.Source) { s.Tools[1].Description = "" },
		"tools[1].timeout_ms":        func(s *schemas.Source) { s.Tools[1].TimeoutMS = new(int64(-1)) },
		"tools[1].unavailable":       func(s *schemas.Source) { s.Tools[1].Unavailable = "asleep" },
		"tools[1].output_schema":     func(s *schemas.Source) { s.Tools[1].OutputSchema = json.RawMessage(`{"type":7}`) },
		"tools[1].input_schema":      schema(`{"type":"dict"}`),
		"must be an object schema":   schema(`{"type":"string"}`),
		"refer only to itself":       schema(`{"$ref":"other.json"}`),
		"permissions[0].kind":        permission(schemas.Permission{Kind: "file", Target: "a", Level: "read"}),
		"permissions[0].level":       permission(schemas.Permission{Kind: "path", Target: "a"}),
		"permissions[0].target or":   permission(schemas.Permission{Kind: "path", Level: "read"}),
		"permissions[0].target_from": permission(schemas.Permission{Kind: "path", TargetFrom: "path", Level: "read"}),
	} {
		source := sourceOf("pantry", "good", "other")
		spoil(&source)
		refused(t, s.try("w", "i1", source), schemas.CodeInvalidRequest, want)
	}
	refused(t, s.try("w", "a.b", sourceOf("pantry", "good")), schemas.CodeInvalidRequest, "instance")
	equal(t, s.writes(), 0)
	s.announce("w", "i1", sourceOf(strings.Repeat("a", 128), strings.Repeat("a", 64)))
}

func TestUnknownFieldsEarnWarnings(t *testing.T) {
	s, c := alone(t, Options{})
	body := `{"instance":"i","colour":1,"source":{"id":"p","name":"P","description":"d","tools":[
		{"name":"t","description":"d","inputSchema":{},"hints":{"read_only":true,"metadata":{"free":1}}}]}}`
	for range 2 {
		reply, err := call(s, bus.Verb[json.RawMessage, schemas.Announced]{Route: bus.Announce.Route}, "w", json.RawMessage(body))
		must(t, err)
		equal(t, strings.Join(reply.Warnings, "\n"), `unknown field "colour" is ignored
unknown field "source.tools[].hints.read_only" is ignored
unknown field "source.tools[].inputSchema" is ignored`)
	}
	equal(t, listed(t, c), "t")
}

func TestOnlyTheOwnerAnnouncesASource(t *testing.T) {
	s, c := alone(t, Options{Config: config.File{MCPServers: []config.MCPServer{{Name: "git"}}}})
	refused(t, s.try("stranger", "i", sourceOf("pantry", "a")), schemas.CodeForbidden, "not a worker")
	refused(t, s.try("agent", "i", sourceOf("pantry", "a")), schemas.CodeForbidden, "not a worker")
	refused(t, s.try("narrow", "i", sourceOf("cellar", "a")), schemas.CodeForbidden, "scope")
	refused(t, s.try("w", "i", sourceOf("toolbus", "a")), schemas.CodeForbidden, "reserved")
	refused(t, s.try("w", "i", sourceOf("git", "a")), schemas.CodeForbidden, "reserved")
	s.announce("narrow", "i", sourceOf("pantry", "a"))
	refused(t, s.try("w", "i", sourceOf("pantry", "b")), schemas.CodeForbidden, "another worker")
	s.withdraw("w", "i")
	equal(t, listed(t, c), "a")

	refused(t, c.Forget(t.Context(), "pantry"), schemas.CodeConflict, "live instance")
	refused(t, c.Forget(t.Context(), ""), schemas.CodeNotFound, "no source")
	s.withdraw("narrow", "i")
	refused(t, s.try("w", "i", sourceOf("pantry", "b")), schemas.CodeForbidden, "another worker")
	must(t, c.Forget(t.Context(), "pantry"))
	refused(t, c.Forget(t.Context(), "pantry"), schemas.CodeNotFound, "pantry")
	s.announce("w", "i", sourceOf("pantry", "b"))
	equal(t, listed(t, c), "b")
	refused(t, s.try("w", "i", sourceOf("cellar", "c")), schemas.CodeConflict, "instance id of its own")
}

func TestRepeatsAndHeartbeatsWriteNothing(t *testing.T) {
	s, c := alone(t, Options{})
	refused(t, s.heartbeat("w", "i"), schemas.CodeNotFound, "announce")
	source := sourceOf("pantry", "a", "b")
	s.announce("w", "i", source)
	before, changed := s.writes(), c.Changed()
	s.announce("w", "i", source)
	s.announceParts("i", source, 1)
	must(t, s.heartbeat("w", "i"))
	equal(t, s.writes(), before)
	select {
	case <-changed:
		t.Fatal("a repeat counted as a change")
	default:
	}
}

func TestToolsKeepTheOrderOfFirstRegistration(t *testing.T) {
	s, c := alone(t, Options{})
	s.announce("w", "i", sourceOf("pantry", "b", "c", "a"))
	running := resolve(t, c, "c")
	next := sourceOf("pantry", "new", "a", "c")
	next.Tools[2].Description = "Replaced."
	s.announce("w", "i", next)
	equal(t, listed(t, c), "c a new")
	equal(t, resolve(t, c, "c").Description, "Replaced.")
	equal(t, running.Description, "A tool.")
}

func TestInstancesAtTwoLocationsNeedASharedSource(t *testing.T) {
	s, c := alone(t, Options{})
	at := func(instance, location string) error {
		_, err := call(s, bus.Announce, "w", schemas.Announcement{Instance: instance, Location: location, Source: sourceOf("files", "read")})
		return err
	}
	must(t, at("i1", "north:/srv"))
	must(t, at("i2", "north:/srv"))
	refused(t, at("i3", "south:/srv"), schemas.CodeConflict, "shared: true")
	c.Reconfigure(config.File{Sources: []config.Source{{ID: "files", Shared: true}}})
	must(t, at("i3", "south:/srv"))
	equal(t, instancesOf(c, resolve(t, c, "read")), "i1 i2 i3")
}

func numbered(id string, count int) schemas.Source {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("tool_", i)
	}
	return sourceOf(id, names...)
}

func TestSourceLimits(t *testing.T) {
	s, c := alone(t, Options{MaxTools: 3, MaxDepth: 3})
	s.announceParts("i", numbered("pantry", 3), 2)
	refused(t, s.try("w", "i", numbered("pantry", 4)), schemas.CodeTooLarge, "3 tools")

	source := sourceOf("pantry", "a")
	source.Tools[0].InputSchema = json.RawMessage(`{"properties":{"a":{}}}`)
	s.announce("w", "i", source)
	source.Tools[0].InputSchema = json.RawMessage(`{"properties":{"a":{"items":{}}}}`)
	refused(t, s.try("w", "i", source), schemas.CodeTooLarge, "3 levels")

	source = sourceOf("pantry", "a")
	encoded, err := wire.Marshal(source.Tools[0])
	must(t, err)
	source.Tools[0].Description += strings.Repeat(".", c.listener.registrar.maxPieceBytes()-len(encoded))
	s.announce("w", "i", source)
	source.Tools[0].Description += "."
	refused(t, s.try("w", "i", source), schemas.CodeTooLarge, "tools[0]")
}

func TestSourceChangesOnlyWithItsLastPart(t *testing.T) {
	s, c := alone(t, Options{})
	s.announce("w", "i", sourceOf("pantry", "old"))
	part := func(series string, index int, name string) error {
		_, err := call(s, bus.Announce, "w", schemas.Announcement{Instance: "i", Source: sourceOf("pantry", name), Part: &schemas.Part{Series: series, Index: index, Count: 3}})
		return err
	}
	must(t, part("x", 0, "a"))
	refused(t, part("x", 2, "c"), schemas.CodeConflict, "from part 0")
	refused(t, part("y", 1, "b"), schemas.CodeConflict, "from part 0")
	refused(t, part("x", 3, "b"), schemas.CodeInvalidRequest, "part.index")
	must(t, part("x", 1, "b"))
	must(t, part("x", 1, "b"))
	equal(t, listed(t, c), "old")
	must(t, part("x", 2, "c"))
	must(t, part("x", 2, "c"))
	equal(t, listed(t, c), "a b c")
}

func TestAddingOneToolLeavesTheRestAlone(t *testing.T) {
	s, c := alone(t, Options{})
	s.announce("w", "i", numbered("pantry", 1000))
	old, writes := c.views.current().byID["pantry"].current, s.writes()
	if len(old.Chunks) < 4 {
		t.Fatalf("1,000 tools are in %d chunks", len(old.Chunks))
	}
	s.announce("w", "i", numbered("pantry", 1001))
	equal(t, s.writes()-writes, 3) // a chunk, the manifest and the record
	for _, tool := range old.tools {
		equal(t, resolve(t, c, tool.Name), tool)
	}
	put, remove := changesSince(map[string]*definition{"pantry": old}, c.views.current())
	equal(t, len(put), 1)
	equal(t, len(remove), 0)
}

func TestChangesArePublished(t *testing.T) {
	s, c := alone(t, Options{})
	sub, err := s.nc.SubscribeSync(bus.CatalogChanged)
	must(t, err)
	revisions := map[string]bool{}
	for _, change := range []func(){
		func() { s.announce("w", "i", sourceOf("pantry", "a")) },
		func() { s.announce("w", "i", sourceOf("pantry", "a", "b")) },
		func() {
			c.Reconfigure(config.File{Sources: []config.Source{{ID: "pantry", Override: config.Override{Deferred: new(true)}}}})
		},
		func() { s.withdraw("w", "i") },
	} {
		change()
		msg, err := sub.NextMsg(time.Minute)
		must(t, err)
		in, err := wire.Open(msg)
		must(t, err)
		revisions[string(in.Data)] = true
	}
	equal(t, len(revisions), 4)
}

func FuzzAnnouncement(f *testing.F) {
	f.Add(`{"instance":"i","x":1,"part":{"count":1},"source":{"id":"p","name":"P","description":"d","tools":[{"name":"t","description":"d",` +
		`"input_schema":{"properties":{"a":{"title":"A"}}},"permissions":[{"kind":"path","target_from":"/a","level":"read"}]}]}}`)
	f.Fuzz(func(t *testing.T, data string) {
		announcement, warnings, err := decodeAnnouncement([]byte(data))
		if err == nil {
			err = checkHeader(&announcement, 1<<20)
		}
		if err == nil {
			_, err = new(partCollector).add(&announcement, warnings, len(data), 10)
		}
		if err != nil {
			if bus.Refusal(err).Code == schemas.CodeOverloaded {
				t.Fatalf("bad input is blamed on the daemon: %v", err)
			}
			return
		}
		for _, tool := range announcement.Source.Tools {
			if checkFields(&tool) != nil || CheckInputSchema(tool.InputSchema, 128) != nil {
				continue
			}
			// What other daemons read back must be the same tool.
			var stored schemas.Tool
			encoded, err := wire.Marshal(tool)
			must(t, err)
			must(t, wire.Unmarshal(encoded, &stored))
			equal(t, fingerprint(&Tool{Tool: stored}), fingerprint(&Tool{Tool: tool}))
		}
	})
}
