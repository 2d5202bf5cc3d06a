package worker_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/toolbus/toolbus/bus/worker"
)

func TestAWholeNumberFitsAnIntegerFieldHoweverItIsWritten(t *testing.T) {
	type order struct {
		Cups  int         `json:"cups"`
		Sizes []int       `json:"sizes"`
		Price json.Number `json:"price"`
		Note  string      `json:"note"`
	}
	got, err := worker.Decode[order](json.RawMessage(`{"note":"v\"2.0 ","cups":2.0,"price":3.00,"sizes":[1.00,-4.0]}`))
	if want := `{2 [1 -4] 3.00 v"2.0 }`; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v (%v), want %s", got, err, want)
	}
	for _, fractional := range []string{`{"cups":2.5}`, `{"cups":2.05}`, `{"cups":2.0e-1}`, `{"cups":"2.0"}`} {
		if got, err := worker.Decode[order](json.RawMessage(fractional)); err == nil {
			t.Errorf("%s was read as %v", fractional, got)
		}
	}
}
