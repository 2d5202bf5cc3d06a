package bench

import (
	"context"
	"errors"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/wire"
)

// The floor has toolbus's hops and nothing else: a batch goes to a relay beside an embedded NATS server, which sends
// each call to a worker process and gathers the answers. It has no accounts, envelopes, checks, events or store.
// It reads and writes JSON with the same library as toolbus.

func startFloor(b *testing.B) system {
	address := daemontest.FreeAddress(b)
	spawn(b, "relay", address)
	spawn(b, "relay-worker", address)
	connections := make([]*nats.Conn, manyClients)
	for i := range connections {
		connections[i] = must(nats.Connect(address))
		b.Cleanup(connections[i].Close)
	}
	return func(ctx context.Context, client int, calls []payload) (results []payload, err error) {
		err = exchange(ctx, connections[client], "batch", calls, &results)
		return results, err
	}
}

func exchange(ctx context.Context, nc *nats.Conn, subject string, request, reply any) error {
	msg, err := nc.RequestWithContext(ctx, subject, must(wire.Marshal(request)))
	if err != nil {
		return err
	}
	return wire.Unmarshal(msg.Data, reply)
}

// answerEach answers every message in a goroutine of its own.
func answerEach[T any](nc *nats.Conn, subject string, answer func(T) T) error {
	_, err := nc.Subscribe(subject, func(msg *nats.Msg) {
		go func() {
			var request T
			must(0, wire.Unmarshal(msg.Data, &request))
			must(0, msg.Respond(must(wire.Marshal(answer(request)))))
		}()
	})
	return errors.Join(err, nc.Flush())
}

func serveRelay(address string) error {
	host, port, _ := net.SplitHostPort(address)
	embedded := must(server.NewServer(&server.Options{Host: host, Port: must(strconv.Atoi(port)), NoSigs: true}))
	embedded.Start()
	if !embedded.ReadyForConnections(time.Minute) {
		return errors.New("the NATS server did not start")
	}
	nc := must(nats.Connect("", nats.InProcessServer(embedded)))
	return answerEach(nc, "batch", func(calls []payload) []payload {
		return must(inParallel(calls, func(call payload) (result payload, err error) {
			err = exchange(context.Background(), nc, "call", call, &result)
			return result, err
		}))
	})
}

func serveRelayWorker(address string) error {
	return answerEach(must(nats.Connect(address)), "call", func(call payload) payload { return call })
}
