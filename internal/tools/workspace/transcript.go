package workspace

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/toolbus/toolbus/internal/tools/workspace/text"
	"github.com/toolbus/toolbus/schemas"
)

const (
	// keptBytes of a stream's start are kept, and as many of its end.
	keptBytes = 2 << 20
	// maxFlush bounds what one flush reports, so that a flood of output does not become a flood on the bus.
	maxFlush = 256 << 10
	maxChunk = 16 << 10
)

// transcript is one stream of a command's output, in bounded memory.
type transcript struct {
	stream string

	mu         sync.Mutex
	head, tail []byte
	size       int64
	// unreported is the end of the stream that flush has yet to see.
	unreported []byte
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.size += int64(len(data))
	t.unreported = appendKeepingEnd(t.unreported, data, maxFlush)
	room := min(len(data), keptBytes-len(t.head))
	t.head = append(t.head, data[:room]...)
	t.tail = appendKeepingEnd(t.tail, data[room:], keptBytes)
	return len(data), nil
}

// appendKeepingEnd keeps at least the last limit bytes, and at most twice that, so that it seldom has to move them.
func appendKeepingEnd(buffer, data []byte, limit int) []byte {
	if buffer = append(buffer, data...); len(buffer) > 2*limit {
		return append(buffer[:0], lastBytes(buffer, limit)...)
	}
	return buffer
}

func lastBytes(data []byte, n int) []byte { return data[max(0, len(data)-n):] }

// flush reports what is new. What it must leave out shows as a gap in the offsets.
func (t *transcript) flush(report func(schemas.Progress)) {
	t.mu.Lock()
	news := text.FromWholeCharacter(lastBytes(t.unreported, maxFlush))
	offset := t.size - int64(len(news))
	whole := text.WholeCharacters(news)
	t.unreported = bytes.Clone(news[len(whole):])
	t.mu.Unlock()

	for len(whole) > 0 {
		chunk := whole
		if len(chunk) > maxChunk {
			chunk = text.WholeCharacters(chunk[:maxChunk])
		}
		report(schemas.Progress{Stream: t.stream, Chunk: string(chunk), Offset: new(offset)})
		whole, offset = whole[len(chunk):], offset+int64(len(chunk))
	}
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.size <= 2*keptBytes {
		return string(t.head) + string(t.tail)
	}
	head, tail := text.WholeCharacters(t.head), text.FromWholeCharacter(lastBytes(t.tail, keptBytes))
	return fmt.Sprintf("%s\n[%s left out here. To keep everything, send the output to a file.]\n%s",
		head, count(int(t.size)-len(head)-len(tail), "byte"), tail)
}
