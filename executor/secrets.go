package executor

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/executor/internal/journal"
	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/schemas"
)

const orphanInterval = time.Minute

// secrets keeps batches' extensions encrypted, and apart from the journal so that they can be removed.
type secrets struct {
	bucket *store.Bucket[[]byte]
	cipher cipher.AEAD
	// suspects had no open batch at the last look for orphans.
	suspects map[string]bool
}

// secretValues are a batch's extensions, and each call's by index.
type secretValues struct {
	Batch schemas.Extensions         `json:"batch,omitempty"`
	Calls map[int]schemas.Extensions `json:"calls,omitempty"`
}

func openSecrets(ctx context.Context, s *store.Store, key [32]byte) (*secrets, error) {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	bucket, err := store.OpenBucket[[]byte](ctx, s, "extensions")
	return &secrets{bucket: bucket, cipher: sealer}, err
}

// secretsOf returns nil if the request has no extensions.
func secretsOf(request *schemas.RunRequest) *secretValues {
	var calls map[int]schemas.Extensions
	for i, call := range request.Calls {
		if len(call.Extensions) > 0 {
			if calls == nil {
				calls = map[int]schemas.Extensions{}
			}
			calls[i] = call.Extensions
		}
	}
	if len(request.Extensions) == 0 && calls == nil {
		return nil
	}
	return &secretValues{Batch: request.Extensions, Calls: calls}
}

// secretKey holds the salt, so that of two different batches that race for one id, neither gets the other's secrets.
func secretKey(key batch.Key, request *batch.Request) string { return string(key) + "." + request.Salt }

func (s *secrets) write(ctx context.Context, key string, values *secretValues) error {
	plain, err := wire.Marshal(values)
	if err == nil {
		_, err = s.bucket.Put(ctx, key, s.cipher.Seal(nil, nil, plain, []byte(key)))
	}
	return err
}

func (s *secrets) read(ctx context.Context, b *batch.Batch) (*secretValues, error) {
	values := &secretValues{}
	if !b.HasSecrets {
		return values, nil
	}
	key := secretKey(b.Key, b.Request)
	sealed, _, err := s.bucket.Get(ctx, key)
	if err != nil {
		return values, fmt.Errorf("read extensions: %w", err)
	}
	plain, err := s.cipher.Open(nil, nil, sealed, []byte(key))
	if err != nil {
		return values, errors.New("extensions were encrypted with another key: every daemon needs the same one")
	}
	return values, wire.Unmarshal(plain, values)
}

// forCall is a call's own extensions, over those of its batch that config names for its source.
func (v *secretValues) forCall(index int, named []string) schemas.Extensions {
	merged := schemas.Extensions{}
	for _, key := range named {
		if value, given := v.Batch[key]; given {
			merged[key] = value
		}
	}
	maps.Copy(merged, v.Calls[index])
	return merged
}

// redact hides each string of the extensions that is long enough to be a secret rather than a word of the text.
func (v *secretValues) redact(text string) string {
	const shortest = 6
	var found []string
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			if len(value) >= shortest {
				found = append(found, value)
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	var tree any
	if plain, err := wire.Marshal(v); err == nil && wire.Unmarshal(plain, &tree) == nil {
		walk(tree)
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range found {
		text = strings.ReplaceAll(text, secret, "[extension]")
	}
	return text
}

// removeOrphanSecrets removes what a crash left behind. Extensions are written just before their batch, so they count
// as orphans only when two looks in a row find no open batch.
func (e *Executor) removeOrphanSecrets(ctx context.Context) error {
	keys, err := e.secrets.bucket.Keys(ctx)
	if err != nil {
		return err
	}
	suspects := map[string]bool{}
	for _, key := range keys {
		owner, _, _ := strings.Cut(key, ".")
		address := journal.Address{Agent: journal.AnyAgent, Key: batch.Key(owner)}
		if e.index.get(address.Key) != nil || e.inMemory(address.Key) {
			continue
		}
		b, err := e.journal.Load(ctx, address)
		switch {
		case err != nil:
			return err
		case b.Open() && secretKey(b.Key, b.Request) == key:
		case b.Request == nil && !e.secrets.suspects[key]:
			suspects[key] = true
		default:
			if err := e.secrets.bucket.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	e.secrets.suspects = suspects
	return nil
}
