package chaos

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A proxy passes connections on to one of the test's own servers, until it is cut.
type proxy struct {
	address string
	// cuts counts the faults that hold it. Meanwhile nothing passes and nothing is closed, as when a cable is pulled.
	cuts atomic.Int32

	mu sync.Mutex
	// era ends the connections that were made in it.
	era    context.Context
	endEra context.CancelFunc
}

func startProxy(t *testing.T, target string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{address: listener.Addr().String()}
	p.era, p.endEra = context.WithCancel(context.Background())
	t.Cleanup(func() {
		_ = listener.Close()
		p.sever()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	ctx, hangUp := context.WithCancel(p.era)
	p.mu.Unlock()
	go p.pass(ctx, hangUp, client, server)
	go p.pass(ctx, hangUp, server, client)
	<-ctx.Done()
}

func (p *proxy) pass(ctx context.Context, hangUp func(), from, to net.Conn) {
	defer hangUp()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		for p.cuts.Load() > 0 && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		if err != nil || ctx.Err() != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// sever closes every connection, and loses what was on its way.
func (p *proxy) sever() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endEra()
	p.era, p.endEra = context.WithCancel(context.Background())
}
