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
	// keptLines is how many of the last lines of stderr are kept to explain an exit. Indented lines, such as a stack
	// trace's frames, are skipped.
	keptLines = 5
)

// stderrLog logs a server's stderr, which must be read or the server blocks, and keeps the end of it.
type stderrLog struct {
	log  zerolog.Logger
	last []string
	done chan struct{}
}

func newStderrLog(log zerolog.Logger) *stderrLog {
	return &stderrLog{log: log, done: make(chan struct{})}
}

func (c *stderrLog) read(stderr io.ReadCloser) {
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

// lastLines waits for stderr to close, and returns the lines that were kept.
func (c *stderrLog) lastLines() string {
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
