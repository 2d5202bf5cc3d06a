package recovery

import "testing"

func TestTrimmingSequencesKeepsAllLaterOnes(t *testing.T) {
	const last = 200
	for cut := uint64(0); cut <= last; cut++ {
		set := sequenceSet{}
		for sequence := uint64(0); sequence <= last; sequence += 3 {
			set.add(sequence)
		}
		set.trim(cut)
		for sequence := uint64(0); sequence <= last; sequence++ {
			added, has := sequence%3 == 0, set.has(sequence)
			if sequence >= cut && has != added || has && (!added || sequence+64 <= cut) {
				t.Fatalf("trimmed at %d, has(%d) is %v", cut, sequence, has)
			}
		}
	}
}
