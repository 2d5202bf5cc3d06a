package mcpclient

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/rs/zerolog"
)

const (
	// linesPerSecond and maxLineBytes bound what one server can write to the daemon's log.
	linesPerSecond = 100
	maxLineBytes   = 1000
	// keptLines of stderr explain an exit. A stack trace's frames, being indented, are not among them.
	keptLines = 5
)

// chatter logs a server's stderr, which must be read or the server blocks, and keeps the end of it.
type chatter struct {
	log  zerolog.Logger
	last []string
	done chan struct{}
}

func newChatter(log zerolog.Logger) *chatter { return &chatter{log: log, done: make(chan struct{})} }

func (c *chatter) read(stderr io.ReadCloser) {
	defer close(c.done)
	defer stderr.Close()
	reader := bufio.NewReaderSize(stderr, 4*maxLineBytes)
	for {
		start, err := reader.ReadSlice('\n')
		if line := clip(start); line != "" {
			c.log.Info().Str("line", line).Msg("MCP server stderr")
			if start[0] != ' ' && start[0] != '\t' {
				c.last = append(c.last[max(0, len(c.last)-keptLines+1):], line)
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = reader.ReadSlice('\n')
		}
		if err != nil {
			return
		}
	}
}

// lastWords waits for stderr to end.
func (c *chatter) lastWords() string {
	<-c.done
	return strings.Join(c.last, " | ")
}

// clip makes a server's bytes short, valid text.
func clip(line []byte) string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(line[:min(len(line), maxLineBytes)]), ""))
	if len(line) > maxLineBytes {
		text += "…"
	}
	return text
}
