package broker

import (
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// pipeBytes is how much may wait for the server before a writer does.
	pipeBytes = 256 << 10
	// pipeLinger bounds how long a closing connection waits for the server to take its last bytes.
	pipeLinger = 2 * time.Second
)

// bufferedPipes gives in-process connections the send buffer that a socket has. The server's own pipe has none, and
// nats.go holds its lock while it writes, so every publisher would wait whenever the server is busy.
// Each nats.Conn needs its own.
type bufferedPipes struct {
	server nats.InProcessConnProvider
	last   *bufferedPipe
}

func (b *bufferedPipes) InProcessConn() (net.Conn, error) {
	// After a failed reconnect, nats.go drops the pipe without closing it, which would leave its pump waiting for ever.
	if b.last != nil {
		_ = b.last.Close() // a net.Pipe closes without fail
	}
	conn, err := b.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	b.last = newBufferedPipe(conn)
	return b.last, nil
}

type bufferedPipe struct {
	net.Conn
	pumped chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	// err is why nothing more can be written.
	err error
}

func newBufferedPipe(conn net.Conn) *bufferedPipe {
	p := &bufferedPipe{Conn: conn, pumped: make(chan struct{})}
	p.changed.L = &p.mu
	go p.pump()
	return p
}

func (p *bufferedPipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for rest := data; len(rest) > 0; {
		room := min(pipeBytes-len(p.pending), len(rest))
		switch {
		case p.err != nil:
			return len(data) - len(rest), p.err
		case room == 0:
			p.changed.Wait()
		default:
			p.pending, rest = append(p.pending, rest[:room]...), rest[room:]
			p.changed.Broadcast()
		}
	}
	return len(data), nil
}

// SetWriteDeadline does nothing. The pump writes later than its callers do, and nats.go's deadline would apply to the
// wrong write. None is needed, because a server in this process either goes on reading or closes the pipe.
func (p *bufferedPipe) SetWriteDeadline(time.Time) error { return nil }

func (p *bufferedPipe) pump() {
	defer close(p.pumped)
	for taken := p.take(nil); len(taken) > 0; taken = p.take(taken) {
		if _, err := p.Conn.Write(taken); err != nil {
			p.fail(err)
			return
		}
	}
}

// take waits for pending bytes and returns them, leaving the given buffer for the next writes. It returns nothing only
// when the pipe is closed or has failed.
func (p *bufferedPipe) take(reuse []byte) (taken []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.pending) == 0 && p.err == nil {
		p.changed.Wait()
	}
	taken, p.pending = p.pending, reuse[:0]
	p.changed.Broadcast()
	return taken
}

func (p *bufferedPipe) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
	p.changed.Broadcast()
}

// Close first delivers what has been written.
func (p *bufferedPipe) Close() error {
	p.fail(net.ErrClosed)
	_ = p.Conn.SetWriteDeadline(time.Now().Add(pipeLinger)) // fails if either end is closed, and then so does the pump
	<-p.pumped
	return p.Conn.Close()
}
