package bill

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	if got, want := Split(1000, 3), []int{334, 333, 333}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
