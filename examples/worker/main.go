// Command worker offers two tools on a small ledger of orders.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

type lookup struct {
	Order string `json:"order" jsonschema:"the order's id"`
}

type refund struct {
	Order string `json:"order" jsonschema:"the order's id"`
	Cents int    `json:"cents" jsonschema:"how much to pay back"`
}

type balance struct {
	PaidCents int `json:"paid_cents"`
}

type ledger struct {
	mu   sync.Mutex
	paid map[string]int
}

func (l *ledger) balance(_ context.Context, _ *worker.Call, in lookup) (balance, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return balance{l.paid[in.Order]}, nil
}

func (l *ledger) refund(_ context.Context, _ *worker.Call, in refund) (balance, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if paid := l.paid[in.Order]; in.Cents < 1 || in.Cents > paid {
		return balance{}, schemas.Errorf("bad_amount", "order %q has %d cents left to refund", in.Order, paid)
	}
	l.paid[in.Order] -= in.Cents
	return balance{l.paid[in.Order]}, nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	orders := &ledger{paid: map[string]int{"A-1": 2500}}
	billing := worker.NewSource("billing", "Billing", "Orders and refunds.")
	billing.Configure(func(s *worker.Settings) { s.Ordered = true })
	worker.Add(billing, worker.Tool{
		Name: "balance", Description: "Say how much was paid for an order.",
		Hints: schemas.Hints{ReadOnly: new(true)}, Permissions: []schemas.Permission{},
	}, orders.balance)
	worker.Add(billing, worker.Tool{Name: "refund", Description: "Refund part of an order."}, orders.refund)

	conn, err := worker.Connect("")
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return worker.Serve(ctx, conn, billing)
}
