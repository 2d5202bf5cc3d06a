package chaos

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/toolbus/toolbus/schemas"
)

// The tools. Only Peek is safe to repeat.
const (
	Pay  = "pay"
	Peek = "peek"
	Wire = "wire"
	Burn = "burn"
)

// Policy allows Pay and Peek, denies Burn, and leaves Wire to a person.
const Policy = `
policy:
  rules:
    - {id: pay, effect: allow, tool: pay}
    - {id: peek, effect: allow, tool: peek}
    - {id: burn, effect: deny, tool: burn}
`

// Habit is how an agent sends a batch.
type Habit int

// The habits.
const (
	Once      Habit = iota
	Twins           // twice at the same moment
	Again           // once more after its results
	Abandoned       // and never asks after it, so that only the daemons can see it through
	Regretted       // with a cancel close behind
)

// Script is all that the players do with one batch.
type Script struct {
	Request schemas.RunRequest
	Habit   Habit
	// Decisions are those of the two approvers, who both answer and often disagree.
	Decisions [2]schemas.Decision
}

// ScriptOf derives a script from a batch's id, so that every process knows it.
func ScriptOf(id string) Script {
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(id))))
	script := Script{
		Request: schemas.RunRequest{
			SessionID: sessionID(random.IntN(sessions)), BatchID: id,
			OnDenial: pick(random, schemas.OnDenialAll, schemas.OnDenialCall),
		},
		Habit: pick(random, Once, Once, Once, Twins, Again, Abandoned, Abandoned, Regretted),
	}
	for i := range script.Decisions {
		script.Decisions[i] = pick(random, schemas.DecisionAllow, schemas.DecisionAllow, schemas.DecisionDeny)
	}
	for range 1 + random.IntN(3) {
		name := pick(random, Pay, Pay, Pay, Pay, Pay, Pay, Pay, Pay, Pay, Peek, Peek, Peek, Peek, Wire, Wire, Burn)
		// The longest calls outlast the time after which a daemon repeats an invoke. No float holds the amount.
		ms := pick(random, 0, 0, 0, 0, 0, 0, 0, 0, 5, 5, 20, 20, 100, 100, 500, 2500)
		arguments := fmt.Sprintf(`{"ms":%d,"amount":%d.10}`, ms, random.Uint64())
		script.Request.Calls = append(script.Request.Calls, schemas.Call{Name: name, Arguments: json.RawMessage(arguments)})
	}
	return script
}

const sessions = 16

func sessionID(n int) string { return fmt.Sprint("session", n) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
