package terminal

import (
	"fmt"
	"strings"
)

// Board is a few lines at the foot of a terminal that are drawn again and again. Elsewhere it draws nothing.
type Board struct {
	Screen *Screen
	drawn  int
}

// Draw replaces the board's lines. They are cut to the window, since what scrolls or wraps cannot be erased.
func (b *Board) Draw(lines [][]Span) {
	if !b.Screen.IsTerminal() {
		return
	}
	width, height := b.Screen.size()
	if room := height - 2; len(lines) > room {
		lines = append(lines[:room:room], []Span{Dim.Of("and %d more lines", len(lines)-room)})
	}
	var out strings.Builder
	if b.drawn > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", b.drawn)
	}
	for _, line := range lines {
		left := width - 1
		for _, span := range line {
			if left > 2 {
				text := Cut(span.Text, left)
				out.WriteString(b.Screen.paint(span.Style, text))
				left -= columns(text)
			}
		}
		out.WriteByte('\n')
	}
	b.drawn = len(lines)
	b.Screen.write(out.String())
}

// Clear erases the board, so that lasting lines can take its place.
func (b *Board) Clear() { b.Draw(nil) }
