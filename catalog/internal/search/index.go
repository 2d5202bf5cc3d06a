// Package search finds tools by what they are for: by their words, and by meaning where an embeddings endpoint is at
// hand.
package search

import (
	"cmp"
	"container/heap"
	"context"
)

// Key names a tool.
type Key struct{ Source, Name string }

// Document is what is searched of a tool.
type Document struct {
	Key
	Title, Description string
	// Details say less about a tool than its description does: its parameters, and what its source is called.
	Details  string
	Examples []string
}

// Index is one way to search. It is safe for concurrent use.
type Index interface {
	// Update removes documents, then adds or replaces others. It does not wait for the network.
	Update(put []Document, remove []Key)
	// Search returns up to limit of the keys that accept takes, best first. With an error it may still return some.
	Search(ctx context.Context, query string, limit int, accept func(Key) bool) ([]Key, error)
	// Close ends the index's own work.
	Close()
}

type hit struct {
	key   *Key
	score float32
}

// ranking is a heap of hits. Ties go by name, so that every daemon ranks alike.
type ranking []hit

func (r ranking) Len() int      { return len(r) }
func (r ranking) Swap(i, j int) { r[i], r[j] = r[j], r[i] }
func (r *ranking) Push(h any)   { *r = append(*r, h.(hit)) }

func (r ranking) Less(i, j int) bool {
	a, b := r[i], r[j]
	if a.score != b.score {
		return a.score > b.score
	}
	return cmp.Or(cmp.Compare(a.key.Name, b.key.Name), cmp.Compare(a.key.Source, b.key.Source)) < 0
}

func (r *ranking) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}

// best asks accept about no more hits than it must, since that consults policy.
func (r ranking) best(limit int, accept func(Key) bool) (keys []Key) {
	for heap.Init(&r); len(r) > 0 && len(keys) < limit; {
		if key := *heap.Pop(&r).(hit).key; accept(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
