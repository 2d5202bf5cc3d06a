package catalog

import (
	"cmp"
	"crypto/sha256"
	"hash/crc32"
	"slices"

	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// toolsPerChunk is the mean number of tools in a chunk.
const toolsPerChunk = 128

// draft is an announced source that is not stored yet, with the digest and size of each tool.
type draft struct {
	// header is the source without its tools.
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
	d.digest = digestOf([]any{d.header, toolsDigest(d.tools)})
	return d, nil
}

func toolsDigest(tools []draftTool) string {
	sums := make([]byte, 0, len(tools)*sha256.Size)
	for _, tool := range tools {
		sums = append(sums, tool.sum[:]...)
	}
	return digest(sums)
}

// inRegisteredOrder keeps known tools where they were, and puts new ones after them.
func inRegisteredOrder(tools []draftTool, previous []*schemas.Tool) []draftTool {
	// Known tools get negative positions, so that they sort before new ones, which get the map's zero.
	position := make(map[string]int, len(previous))
	for i, tool := range previous {
		position[tool.Name] = i - len(previous)
	}
	ordered := slices.Clone(tools)
	slices.SortStableFunc(ordered, func(a, b draftTool) int { return cmp.Compare(position[a.Name], position[b.Name]) })
	return ordered
}

// splitIntoChunks ends a chunk after each tool whose name has a certain checksum, or sooner if it would grow too large.
// With chunks of a fixed length, adding or removing one tool would change every chunk after it.
func splitIntoChunks(tools []draftTool, maxBytes int) (chunks [][]draftTool) {
	start, size := 0, 0
	for i, tool := range tools {
		size += tool.size
		if i == len(tools)-1 || size+tools[i+1].size > maxBytes || crc32.ChecksumIEEE([]byte(tool.Name))%toolsPerChunk == 0 {
			chunks = append(chunks, tools[start:i+1])
			start, size = i+1, 0
		}
	}
	return chunks
}
