package results

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/toolbus/toolbus/internal/storage/store"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// Shrink stores a result that does not fit, and leaves in its place a head and tail that do, with a ref to the whole.
// The same result under the same key is stored once. What the result pointed to is not changed.
//
// The result fits afterwards whatever happens, and keeps its status. If the whole was not kept it has no ref, and says
// why. The error, already logged, is only for a caller that would rather try again.
func (s *Store) Shrink(ctx context.Context, owner schemas.BatchRef, key string, result *schemas.Result, b Budget) error {
	if b.Fits(result) {
		return nil
	}
	whole, whyNotKept := *result, ""
	var err error
	if whole.Ref == "" && !whole.Truncated {
		whole.Ref, err = s.storeWhole(ctx, owner, key, result)
	}
	if refusal, ok := errors.AsType[*schemas.Error](err); ok {
		whyNotKept, err = refusal.Message, nil
	} else if err != nil {
		s.log.Error().Err(err).Str("agent", owner.Agent).Str("tool", head(result.Name, 64)).Msg("could not store a large result")
		whyNotKept = "the whole result could not be stored"
	}
	*result = shorten(&whole, whyNotKept, b)
	return err
}

func (s *Store) storeWhole(ctx context.Context, owner schemas.BatchRef, key string, result *schemas.Result) (ref string, err error) {
	data, err := wire.Marshal(result)
	if err != nil {
		return "", err
	}
	if size := answerSize(result, len(data)); size > s.maxBytes {
		return "", schemas.Errorf(schemas.CodeTooLarge, "the whole result has %d bytes, over the limit of %d, so it was not kept", size, s.maxBytes)
	}
	// The ref covers the content, so that a second attempt's result never reads as the first's.
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %q %q ", owner.Agent, owner.SessionID, owner.BatchID, key)
	digest.Write(data)
	ref = fmt.Sprintf("r%x", digest.Sum(nil)[:12])
	if _, err = s.stat(ctx, ref); errors.Is(err, store.ErrNotFound) {
		_, err = s.put(ctx, ref, owner, data)
	}
	if err != nil {
		return "", err
	}
	return ref, nil
}

// answerSize is the part of a result's JSON that its worker wrote, so that what Upload accepts is also kept.
func answerSize(result *schemas.Result, encoded int) int64 {
	frame := *result
	frame.Output, frame.Content, frame.Summary, frame.Metadata, frame.Error = nil, nil, "", nil, nil
	data, _ := wire.Marshal(frame) // it encoded with more in it
	return int64(encoded - len(data) + len("{}") - len(","))
}
