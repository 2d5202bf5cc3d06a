package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/toolbus/toolbus/catalog/internal/arguments"
	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

// definition is one version of a source, with config applied. It is immutable.
type definition struct {
	*manifest
	digest   string
	settings *settings
	tools    []*Tool
	byName   map[string]*Tool
	// deferred and background say that some tool is.
	deferred, background bool
	// strayOverrides tell of the overrides in config that name no tool of the source.
	strayOverrides []string
}

// down reports whether no tool can be called, whatever the tool itself says.
func (d *definition) down() bool { return d.Inherited || d.Source.Failure != "" }

// callable reports whether an instance with this definition can take a call to the tool.
func (d *definition) callable(t *Tool) bool {
	own := d.byName[t.Name]
	return own != nil && own.Fingerprint == t.Fingerprint && own.Place == t.Place && own.Unavailable == "" && !d.down()
}

// define builds a stored definition, or returns nil if a piece is missing. It takes over the tools that have not
// changed since the earlier definition, which may be nil. The caller holds mu.
func (c *Catalog) define(record *sourceRecord, digest string, earlier *definition) *definition {
	head, declared := c.storedDefinition(digest)
	if head == nil {
		return nil
	}
	d := &definition{
		manifest: head, digest: digest, settings: c.settings,
		tools: make([]*Tool, len(declared)), byName: make(map[string]*Tool, len(declared)),
	}
	var known map[string]*Tool
	alike := false
	if earlier != nil {
		known = earlier.byName
		a, b := earlier.Source, head.Source
		alike = earlier.settings == c.settings && a.Place == b.Place && a.Ordered == b.Ordered && a.Deferred == b.Deferred && a.Incomplete == b.Incomplete
	}
	extensions := c.settings.extensions(record)
	for i, tool := range declared {
		built := known[tool.Name]
		if !alike || built == nil || built.declared != tool && !reflect.DeepEqual(built.declared, tool) {
			built = c.buildTool(record, &head.Source, tool, built, extensions)
		}
		d.tools[i], d.byName[tool.Name] = built, built
		d.deferred, d.background = d.deferred || built.Deferred, d.background || built.Background
	}
	d.strayOverrides = d.findStrayOverrides(c.settings.sources[record.ID])
	return d
}

// findStrayOverrides catches a misspelt name, or an MCP tool's name without its prefix, which would leave the tool
// without the limits that config means it to have.
func (d *definition) findStrayOverrides(configured config.Source) (notices []string) {
	if len(d.tools) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(configured.Tools)) {
		if d.byName[name] == nil {
			notices = append(notices, fmt.Sprintf("config overrides the tool %q, which this source does not have", clip(name)))
		}
	}
	return notices
}

func (c *Catalog) buildTool(record *sourceRecord, source *schemas.Source, declared *schemas.Tool, earlier *Tool, extensions []string) *Tool {
	configured := c.settings.sources[record.ID]
	t := &Tool{
		Tool: *declared, Source: record.ID, Worker: record.Worker, Extensions: extensions, declared: declared,
		Ordered: *cmp.Or(configured.Ordered, &source.Ordered), workerGeneration: record.WorkerGeneration,
	}
	// Config has vouched that all places of a shared source are one.
	if source.Place != "" && !configured.Shared {
		t.Place, t.FirstPlace = source.Place, record.FirstPlace
	}
	t.Deferred = t.Deferred || source.Deferred
	own := configured.Tools[t.Name]
	t.override(configured.Override)
	t.override(own)
	// Set on a whole source, background picks its long-running tools.
	if own.Background == nil && (t.Hints.LongRunning == nil || !*t.Hints.LongRunning) {
		t.Background = false
	}
	// A search could not be trusted to find the tools of an incomplete list, nor find_tools itself.
	if source.Incomplete || record.ID == builtinSource {
		t.Deferred = false
	}
	t.Fingerprint = fingerprint(t)
	if earlier != nil && bytes.Equal(earlier.InputSchema, t.InputSchema) {
		t.schema = earlier.schema
	} else {
		raw, maxDepth := t.InputSchema, c.options.MaxDepth
		t.schema = sync.OnceValues(func() (*arguments.Schema, error) { return arguments.Compile(raw, maxDepth) })
	}
	return t
}

func (t *Tool) override(o config.Override) {
	if o.Permissions != nil {
		// They take the place of all that the tool would need.
		t.Permissions, t.Plans, t.Asks = make([]schemas.Permission, len(o.Permissions)), false, false
		for i, p := range o.Permissions {
			t.Permissions[i] = schemas.Permission{Kind: p.Kind, Target: p.Target, TargetFrom: p.TargetFrom, Level: p.Level, Recursive: p.Recursive}
		}
	}
	if o.Timeout != nil {
		t.TimeoutMS = new(int64((time.Duration(*o.Timeout) + time.Millisecond - 1) / time.Millisecond))
	}
	if o.Examples != nil {
		t.Examples = o.Examples
	}
	t.Asks = *cmp.Or(o.Asks, &t.Asks)
	t.Dependent = *cmp.Or(o.Dependent, &t.Dependent)
	t.Deferred = *cmp.Or(o.Deferred, &t.Deferred)
	t.Background = *cmp.Or(o.Background, &t.Background)
	hints := &t.Hints
	hints.ReadOnly = cmp.Or(o.Hints.ReadOnly, hints.ReadOnly)
	hints.Idempotent = cmp.Or(o.Hints.Idempotent, hints.Idempotent)
	hints.Destructive = cmp.Or(o.Hints.Destructive, hints.Destructive)
	hints.OpenWorld = cmp.Or(o.Hints.OpenWorld, hints.OpenWorld)
	hints.LongRunning = cmp.Or(o.Hints.LongRunning, hints.LongRunning)
	hints.ConcurrencyClass = *cmp.Or(o.Hints.ConcurrencyClass, &hints.ConcurrencyClass)
}
