package quota

import "testing"

func TestEachNewcomerGetsHalfOfWhatIsLeft(t *testing.T) {
	q := New(64)
	takeAll := func(user string) (taken int64) {
		for q.Take(user, 1) {
			taken++
		}
		return taken
	}
	if first, second, third := takeAll("first"), takeAll("second"), takeAll("third"); first != 32 || second != 16 || third != 8 {
		t.Fatalf("they took %d, %d and %d", first, second, third)
	}
	if q.Take("fourth", 9) {
		t.Error("took more than is left")
	}
	q.Give("first", 32)
	if again := takeAll("first"); again != 20 {
		t.Errorf("took %d of the 40 that are free", again)
	}
}
