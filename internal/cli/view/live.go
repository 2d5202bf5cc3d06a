package view

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolbus/toolbus/internal/cli/terminal"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

const (
	tailLines = 3
	tailBytes = 2 << 10
)

// Live shows how a batch's calls are doing, from its events. Off a terminal it shows only that a person is needed.
type Live struct {
	board terminal.Board
	calls map[int]*liveCall
}

type liveCall struct {
	name    string
	state   terminal.Span
	started time.Time // zero unless it runs
	ended   bool
	note    string
	tail    string
}

// NewLive starts with no calls.
func NewLive(s *terminal.Screen) *Live {
	return &Live{board: terminal.Board{Screen: s}, calls: map[int]*liveCall{}}
}

// Add takes in an event, for the next Draw.
func (l *Live) Add(event schemas.Event) {
	// One struct serves every type of event, because these fields mean the same in all that have them.
	var data struct {
		schemas.CallRef
		schemas.Progress
		Calls   []schemas.CallRef `json:"calls"`
		Status  schemas.Status    `json:"status"`
		Summary string            `json:"summary"`
	}
	if wire.Unmarshal(event.Data, &data) != nil {
		return
	}
	switch event.Type {
	case schemas.EventBatchAccepted:
		for _, ref := range data.Calls {
			l.call(ref)
		}
	case schemas.EventPermissionRequested:
		for _, ref := range data.Calls {
			l.call(ref).state = yellow.Of("needs approval")
		}
	case schemas.EventPermissionDecided:
		for _, ref := range data.Calls {
			if call := l.call(ref); !call.ended {
				call.state = terminal.Span{}
			}
		}
	case schemas.EventToolStarted:
		call := l.call(data.CallRef)
		call.state, call.started = terminal.Span{}, time.Now()
	case schemas.EventToolProgress:
		l.call(data.CallRef).advance(data.Progress)
	case schemas.EventToolCompleted:
		*l.call(data.CallRef) = liveCall{name: data.Name, state: statusStyle(data.Status).Of("%s", data.Status), ended: true, note: data.Summary}
	}
}

func (l *Live) call(ref schemas.CallRef) *liveCall {
	if l.calls[ref.Index] == nil {
		l.calls[ref.Index] = &liveCall{name: ref.Name}
	}
	return l.calls[ref.Index]
}

func (c *liveCall) advance(progress schemas.Progress) {
	switch {
	case c.ended:
	case progress.Chunk != "":
		c.tail += progress.Chunk
		c.tail = c.tail[max(0, len(c.tail)-tailBytes):]
	case progress.Total > 0:
		c.note = plain.Of("%g/%g %s", progress.Count, progress.Total, progress.Message).Text
	case progress.Count > 0:
		c.note = plain.Of("%g %s", progress.Count, progress.Message).Text
	default:
		c.note = progress.Message
	}
}

// Draw shows the calls as they stand, and whether the daemon is away.
func (l *Live) Draw(connected bool) {
	var lines []row
	if !connected {
		lines = append(lines, row{yellow.Of("The daemon is away. Waiting for it to come back.")})
	}
	for _, index := range slices.Sorted(maps.Keys(l.calls)) {
		call := l.calls[index]
		state := call.state
		if state.Text == "" && call.started.IsZero() {
			state = dim.Of("waiting")
		} else if state.Text == "" {
			state = terminal.Cyan.Of("running %s", span(time.Since(call.started)))
		}
		lines = append(lines, row{bold.Of("[%d] %s  ", index, call.name), state, plain.Of("  %s", call.note)})
		if call.tail != "" {
			tail := terminal.VisibleLines(strings.ReplaceAll(call.tail, "\r\n", "\n"))
			for _, line := range tail[max(0, len(tail)-tailLines):] {
				lines = append(lines, row{dim.Of("    │ %s", line)})
			}
		}
	}
	l.board.Draw(lines)
}

// Clear erases what Draw drew.
func (l *Live) Clear() { l.board.Clear() }

// Waiting prints that a prompt waits, on a line that the next Draw does not erase.
func (l *Live) Waiting(promptID string) {
	l.Clear()
	waitingForApproval(l.board.Screen, promptID)
}
