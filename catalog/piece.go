package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

// piece is a stored manifest or chunk of tools. It is stored under the digest of its content, which never changes, so
// a new version of a large source writes only the pieces that differ.
type piece struct {
	entry
	revision uint64
	// lastUsed is when it was last written, or last seen to be named by a record.
	lastUsed time.Time
}

// manifest is the stored form of one definition of a source.
type manifest struct {
	// Source has no tools: they are in the chunks.
	Source schemas.Source `json:"source"`
	// Chunks are the digests of the pieces that hold the tools, in order.
	Chunks []string `json:"runs,omitempty"`
	// Inherited says that the source is down and named no tools, so these are the ones that it had before.
	Inherited bool `json:"inherited,omitempty"`
}

// definition returns a manifest and its tools, or nil if a piece is missing.
func (s *storage) definition(digest string) (*manifest, []*schemas.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := s.pieces[digest]
	if head == nil || head.Manifest == nil {
		return nil, nil
	}
	var tools []*schemas.Tool
	for _, chunk := range head.Manifest.Chunks {
		if s.pieces[chunk] == nil {
			return nil, nil
		}
		tools = append(tools, s.pieces[chunk].Tools...)
	}
	return head.Manifest, tools
}

// putDefinition writes the pieces of a definition that follows the record's current one, and returns its digest.
func (s *storage) putDefinition(ctx context.Context, d *draft, record *sourceRecord, maxChunkBytes int) (string, error) {
	previous, previousTools := s.definition(record.Current)
	// A piece that is stored but not in use is written again, since another daemon may be about to delete it.
	inUse := map[string]bool{}
	s.mu.Lock()
	s.addPiecesInUse(record, inUse)
	s.mu.Unlock()
	put := func(digest string, value entry) error {
		if inUse[digest] {
			return nil
		}
		_, err := s.bucket.Put(ctx, piecePrefix+digest, value)
		return err
	}

	head := &manifest{Source: d.header}
	if len(d.tools) == 0 && previous != nil {
		head.Chunks, head.Inherited = previous.Chunks, true
	}
	for _, chunk := range splitIntoChunks(inRegisteredOrder(d.tools, previousTools), maxChunkBytes) {
		tools := make([]*schemas.Tool, len(chunk))
		for i := range chunk {
			tools[i] = chunk[i].Tool
		}
		digest := toolsDigest(chunk)
		if err := put(digest, entry{Tools: tools}); err != nil {
			return "", err
		}
		head.Chunks = append(head.Chunks, digest)
	}
	digest := digestOf(head)
	return digest, put(digest, entry{Manifest: head})
}

// addPiecesInUse adds the digests of the stored pieces that a record needs. The caller holds mu.
func (s *storage) addPiecesInUse(record *sourceRecord, into map[string]bool) {
	for _, digest := range record.definitions() {
		if head := s.pieces[digest]; head != nil && head.Manifest != nil {
			into[digest] = true
			for _, chunk := range head.Manifest.Chunks {
				if s.pieces[chunk] != nil {
					into[chunk] = true
				}
			}
		}
	}
}

// deleteUnusedPieces deletes the pieces that no record has named for longer than the retention.
func (s *storage) deleteUnusedPieces(ctx context.Context, retention time.Duration) error {
	inUse, unused := map[string]bool{}, map[string]uint64{}
	s.mu.Lock()
	for _, record := range s.records {
		s.addPiecesInUse(record, inUse)
	}
	for digest, p := range s.pieces {
		if inUse[digest] {
			p.lastUsed = time.Now()
		} else if time.Since(p.lastUsed) > retention {
			unused[digest] = p.revision
		}
	}
	s.mu.Unlock()
	for digest, revision := range unused {
		// Swapping in an empty entry that soon expires deletes the piece only if nobody has written it again.
		_, err := s.bucket.Swap(ctx, piecePrefix+digest, entry{}, revision, jetstream.WithMsgTTL(time.Minute))
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
