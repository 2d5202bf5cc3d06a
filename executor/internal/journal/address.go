package journal

import (
	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/schemas"
)

// AddressOf is where the records of the batch with these ids are.
func AddressOf(ref schemas.BatchRef) Address {
	return Address{Agent: ref.Agent, Key: batch.KeyOf(ref)}
}
