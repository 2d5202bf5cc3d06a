// Package results keeps results that are too large for a message: it gathers a worker's upload, stores the whole in
// the object store, leaves a head and tail that fit, and reads the whole back in pages. All its state is in
// JetStream, so any daemon can serve any step.
package results

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/internal/storage/store"
)

// DefaultMaxBytes is the largest result that is kept, unless Options says otherwise.
const DefaultMaxBytes = 64 << 20

// Options configure a Store.
type Options struct {
	// MaxBytes bounds the JSON of a worker's answer. 0 means DefaultMaxBytes.
	MaxBytes int64
	Log      zerolog.Logger
}

// Store holds large results and the uploads that bring them.
type Store struct {
	store    *store.Store
	uploads  jetstream.KeyValue
	maxBytes int64
	log      zerolog.Logger
}

// Open opens or makes the buckets.
func Open(ctx context.Context, s *store.Store, options Options) (*Store, error) {
	_, err := s.JetStream.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: objectBucket, Replicas: s.Replicas})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", objectBucket, err)
	}
	uploads, err := s.JetStream.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: uploadBucket, Replicas: s.Replicas, TTL: uploadLife,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", uploadBucket, err)
	}
	return &Store{store: s, uploads: uploads, maxBytes: cmp.Or(options.MaxBytes, DefaultMaxBytes), log: options.Log}, nil
}

// chunkSize leaves room for the base64 in which a stream's leader returns a message.
func (s *Store) chunkSize() int {
	const preferred = 512 << 10
	if payload := int(s.store.Conn.MaxPayload()); payload > 0 {
		return min(preferred, payload/2)
	}
	return preferred
}
