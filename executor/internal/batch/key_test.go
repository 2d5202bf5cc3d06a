package batch

import (
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

// An id comes from a client, its key becomes a subject, and its number becomes an index.
func FuzzAnIDNamesOnlyItsOwnCall(f *testing.F) {
	b := &Batch{Key: KeyOf(schemas.BatchRef{Agent: "a", SessionID: "s", BatchID: "b"}), Request: &Request{Salt: "0000"}, calls: make([]call, 2)}
	for _, id := range []string{b.ID(CallKey, 1), b.ID(CallKey, 2), b.ID(CallKey, -1), b.ID(JobID, 0), "c0000000000.>.0000000000000000000", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if key, n, ok := CallKey.Parse(id); ok && (n < 0 || len(key) != len(b.Key) || strings.ContainsAny(string(key), ".*> \t\r\n")) {
			t.Errorf("got the key %q and the number %d", key, n)
		}
		if _, ok := b.Call(CallKey, id); ok != (id == b.ID(CallKey, 0) || id == b.ID(CallKey, 1)) {
			t.Errorf("taken for a call: %t", ok)
		}
	})
}
