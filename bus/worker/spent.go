package worker

import (
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

const (
	// keyMargin is how long after its start_by an attempt is remembered: far more than clocks may disagree.
	keyMargin = time.Minute
	// generationSpan is how many seconds' worth of keys are forgotten together.
	generationSpan = 16
)

// fate is the answer to any repeat of an attempt that is over.
type fate uint8

const (
	fateForgotten fate = iota // it ran, or may have, and the answer is gone
	fateUnseen
	fateBusy
	fateUnknownTool
)

var fateAnswers = [...][]byte{
	fateForgotten:   []byte(`{"refused":"expired"}`),
	fateUnseen:      []byte(`{"refused":"expired","unseen":true}`),
	fateBusy:        []byte(`{"refused":"busy"}`),
	fateUnknownTool: []byte(`{"refused":"unknown_tool"}`),
}

// spentKeys remembers the attempts that must not start. A busy worker holds a million of them, so it keeps only a
// seeded 64-bit hash of each. Were two to collide, the second would be refused, which is safe.
type spentKeys struct {
	seed maphash.Seed
	// generations are keyed by the second at which they are dropped.
	generations map[int64]map[[8]byte]fate
}

func newSpentKeys() spentKeys {
	return spentKeys{seed: maphash.MakeSeed(), generations: map[int64]map[[8]byte]fate{}}
}

// hash is an array, which a map stores beside a fate without padding.
func (s spentKeys) hash(key schemas.Attempt) (hash [8]byte) {
	binary.LittleEndian.PutUint64(hash[:], maphash.Comparable(s.seed, key))
	return hash
}

func (s spentKeys) add(key schemas.Attempt, f fate, startBy, now time.Time) {
	keepUntil := max(startBy.Unix(), now.Unix()) + int64(keyMargin/time.Second)
	dropAt := (keepUntil/generationSpan + 1) * generationSpan
	if s.generations[dropAt] == nil {
		s.generations[dropAt] = map[[8]byte]fate{}
	}
	s.generations[dropAt][s.hash(key)] = f
}

func (s spentKeys) find(key schemas.Attempt) (fate, bool) {
	hash := s.hash(key)
	for _, generation := range s.generations {
		if f, ok := generation[hash]; ok {
			return f, true
		}
	}
	return 0, false
}

func (s spentKeys) sweep(now time.Time) {
	for dropAt := range s.generations {
		if dropAt <= now.Unix() {
			delete(s.generations, dropAt)
		}
	}
}
