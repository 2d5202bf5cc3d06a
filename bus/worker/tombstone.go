package worker

import (
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

const (
	// tombstoneMargin is how long after its start_by an attempt is remembered: far more than clocks may disagree.
	tombstoneMargin = time.Minute
	// generationSpan is how many seconds' worth of keys are forgotten together.
	generationSpan = 16
)

// refusal says why an attempt will not start. Every repeat of that attempt gets the same one.
type refusal uint8

const (
	refusalForgotten refusal = iota // it ran, or may have, and the answer is gone
	refusalUnseen
	refusalBusy
	refusalUnknownTool
)

var refusalAnswers = [...][]byte{
	refusalForgotten:   []byte(`{"refused":"expired"}`),
	refusalUnseen:      []byte(`{"refused":"expired","unseen":true}`),
	refusalBusy:        []byte(`{"refused":"busy"}`),
	refusalUnknownTool: []byte(`{"refused":"unknown_tool"}`),
}

// tombstones remembers the attempts that must not start. A busy worker holds a million of them, so it keeps only a
// seeded 64-bit hash of each. If two hashes collide, the second attempt is refused, which is safe.
type tombstones struct {
	seed maphash.Seed
	// generations are keyed by the second at which they are dropped.
	generations map[int64]map[[8]byte]refusal
}

func newTombstones() tombstones {
	return tombstones{seed: maphash.MakeSeed(), generations: map[int64]map[[8]byte]refusal{}}
}

// hash returns an array and not a uint64, because a map stores an array beside a refusal without padding.
func (s tombstones) hash(key schemas.Attempt) (hash [8]byte) {
	binary.LittleEndian.PutUint64(hash[:], maphash.Comparable(s.seed, key))
	return hash
}

func (s tombstones) add(key schemas.Attempt, reason refusal, startBy, now time.Time) {
	keepUntil := max(startBy.Unix(), now.Unix()) + int64(tombstoneMargin/time.Second)
	dropAt := (keepUntil/generationSpan + 1) * generationSpan
	if s.generations[dropAt] == nil {
		s.generations[dropAt] = map[[8]byte]refusal{}
	}
	s.generations[dropAt][s.hash(key)] = reason
}

func (s tombstones) find(key schemas.Attempt) (refusal, bool) {
	hash := s.hash(key)
	for _, generation := range s.generations {
		if reason, ok := generation[hash]; ok {
			return reason, true
		}
	}
	return 0, false
}

func (s tombstones) sweep(now time.Time) {
	for dropAt := range s.generations {
		if dropAt <= now.Unix() {
			delete(s.generations, dropAt)
		}
	}
}
