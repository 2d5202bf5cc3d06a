package worker

import (
	"bytes"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/toolbus/toolbus/bus"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

// chunkSize keeps a chunk within a small message, even if every byte of it needs escaping.
const chunkSize = 16 << 10

// Progress tells whoever watches what the call is doing. Progress is best effort, and is not stored.
func (c *Call) Progress(message string) { c.Report(schemas.Progress{Message: message}) }

// Count is [Call.Progress] with how much is done. The total is 0 if it is not known.
func (c *Call) Count(done, total float64, message string) {
	c.Report(schemas.Progress{Message: message, Count: done, Total: total})
}

// Report sends any kind of progress as it is given.
func (c *Call) Report(progress schemas.Progress) {
	// While the connection is away, its buffer is kept for answers.
	if !c.link.Conn.IsConnected() {
		return
	}
	if body, err := wire.Marshal(schemas.ProgressReport{CallKey: c.CallKey, Attempt: c.Attempt, Progress: progress}); err == nil {
		_ = c.link.Conn.Publish(bus.Progress.Subject(c.link.Name), body)
	}
}

// Stream returns a writer that sends output, such as "stdout", as chunks of progress with their offsets. A chunk never
// ends inside a character, and bytes that are not UTF-8 become U+FFFD. Writing never fails.
func (c *Call) Stream(name string) io.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams == nil {
		c.streams = map[string]*stream{}
	}
	if c.streams[name] == nil {
		c.streams[name] = &stream{call: c, name: name}
	}
	return c.streams[name]
}

type stream struct {
	call *Call
	name string

	mu      sync.Mutex
	offset  int64
	partial []byte // the start of a character whose end has yet to be written
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := append(s.partial, data...)
	for {
		whole := wholeCharacters(rest[:min(len(rest), chunkSize)])
		if len(whole) == 0 {
			break
		}
		chunk := string(bytes.ToValidUTF8(whole, []byte("\uFFFD")))
		s.call.Report(schemas.Progress{Chunk: chunk, Stream: s.name, Offset: &s.offset})
		s.offset += int64(len(chunk))
		rest = rest[len(whole):]
	}
	s.partial = bytes.Clone(rest)
	return len(data), nil
}

// wholeCharacters drops an unfinished character from the end of text.
func wholeCharacters(text []byte) []byte {
	for start := len(text) - 1; start >= 0 && start > len(text)-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return text[:start]
		}
	}
	return text
}
