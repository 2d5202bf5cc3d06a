package recovery

import "maps"

// sequenceSet holds journal sequences, which come close together, as 64 bits to a key.
type sequenceSet map[uint64]uint64

func (s sequenceSet) add(sequence uint64) { s[sequence/64] |= 1 << (sequence % 64) }

func (s sequenceSet) has(sequence uint64) bool { return s[sequence/64]&(1<<(sequence%64)) != 0 }

// trim frees the room of sequences below this one. A few of them may stay.
func (s sequenceSet) trim(sequence uint64) {
	maps.DeleteFunc(s, func(key, _ uint64) bool { return key < sequence/64 })
}
