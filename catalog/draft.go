package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"hash/crc32"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/schemas"
)

// toolsPerRun is the mean length of a run. Runs end after certain names, so a new tool moves no other run's bounds.
const toolsPerRun = 128

// draft is an announced source, measured but not yet stored.
type draft struct {
	header schemas.Source
	tools  []draftTool
	digest string
}

type draftTool struct {
	*schemas.Tool
	sum  [sha256.Size]byte
	size int
}

func newDraft(source schemas.Source) (*draft, error) {
	d := &draft{header: source, tools: make([]draftTool, len(source.Tools))}
	d.header.Tools = nil
	for i := range source.Tools {
		encoded, err := wire.Marshal(&source.Tools[i])
		if err != nil {
			return nil, err
		}
		d.tools[i] = draftTool{Tool: &source.Tools[i], sum: sha256.Sum256(encoded), size: len(encoded)}
	}
	d.digest = digestOf([]any{d.header, runDigest(d.tools)})
	return d, nil
}

func runDigest(tools []draftTool) string {
	sums := make([]byte, 0, len(tools)*sha256.Size)
	for _, tool := range tools {
		sums = append(sums, tool.sum[:]...)
	}
	return digest(sums)
}

// pieceBudget is the most that a tool, a run or a source's own fields may take, so that each fits any message about it.
func (c *Catalog) pieceBudget() int { return int(c.conn.MaxPayload() / 4) }

// storeDraft writes the pieces of a definition that follows the record's current one, and returns its digest.
func (c *Catalog) storeDraft(ctx context.Context, d *draft, record *sourceRecord) (string, error) {
	// A piece that is stored but not in use is written again, since another daemon may be about to delete it.
	held := map[string]bool{}
	c.mu.Lock()
	previous, previousTools := c.storedDefinition(record.Current)
	c.piecesInUse(record, held)
	c.mu.Unlock()
	put := func(digest string, value entry) error {
		if held[digest] {
			return nil
		}
		_, err := c.bucket.Put(ctx, piecePrefix+digest, value)
		return err
	}

	head := &manifest{Source: d.header}
	if len(d.tools) == 0 && previous != nil {
		head.Runs, head.Inherited = previous.Runs, true
	}
	for _, run := range splitRuns(inRegisteredOrder(d.tools, previousTools), c.pieceBudget()) {
		tools := make([]*schemas.Tool, len(run))
		for i := range run {
			tools[i] = run[i].Tool
		}
		digest := runDigest(run)
		if err := put(digest, entry{Tools: tools}); err != nil {
			return "", err
		}
		head.Runs = append(head.Runs, digest)
	}
	digest := digestOf(head)
	return digest, put(digest, entry{Manifest: head})
}

// inRegisteredOrder keeps known tools where they were, and puts new ones after them.
func inRegisteredOrder(tools []draftTool, previous []*schemas.Tool) []draftTool {
	ahead := make(map[string]int, len(previous))
	for i, tool := range previous {
		ahead[tool.Name] = i - len(previous)
	}
	ordered := slices.Clone(tools)
	slices.SortStableFunc(ordered, func(a, b draftTool) int { return cmp.Compare(ahead[a.Name], ahead[b.Name]) })
	return ordered
}

func splitRuns(tools []draftTool, budget int) (runs [][]draftTool) {
	start, size := 0, 0
	for i, tool := range tools {
		size += tool.size
		if i == len(tools)-1 || size+tools[i+1].size > budget || crc32.ChecksumIEEE([]byte(tool.Name))%toolsPerRun == 0 {
			runs = append(runs, tools[start:i+1])
			start, size = i+1, 0
		}
	}
	return runs
}
