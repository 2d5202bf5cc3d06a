package terminal

import (
	"bufio"
	"context"
	"os"
	"strings"

	"golang.org/x/term"
)

// Keyboard reads the lines that a person types. It reads only when asked, so that an editor can have the terminal.
type Keyboard struct {
	file    *os.File
	lines   *bufio.Reader
	reading chan typed // set while a read is under way
}

type typed struct {
	line string
	err  error
}

// NewKeyboard returns nil if the file is not a terminal.
func NewKeyboard(file *os.File) *Keyboard {
	if !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return &Keyboard{file: file, lines: bufio.NewReader(file)}
}

// File is the terminal.
func (k *Keyboard) File() *os.File { return k.file }

// Discard drops what has been typed and not yet used, so that it cannot answer a question that nobody has seen.
func (k *Keyboard) Discard() {
	dropInput(k.file)
	if k.reading == nil {
		k.lines.Reset(k.file)
	} else if len(k.reading) > 0 {
		k.reading = nil
	}
}

// ReadLine waits for a line, which it trims. If the context ends first, the next call takes over the read.
func (k *Keyboard) ReadLine(ctx context.Context) (string, error) {
	if k.reading == nil {
		k.reading = make(chan typed, 1)
		go func(done chan<- typed) {
			line, err := k.lines.ReadString('\n')
			done <- typed{strings.TrimSpace(line), err}
		}(k.reading)
	}
	select {
	case got := <-k.reading:
		k.reading = nil
		return got.line, got.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
