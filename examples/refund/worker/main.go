// Command worker offers the tool refund. Its bank is a file, with a line for each payment.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/toolbus/toolbus/bus/worker"
	"github.com/toolbus/toolbus/schemas"
)

type refund struct {
	Order string `json:"order" jsonschema:"the order's id"`
	Cents int64  `json:"cents" jsonschema:"how much to pay back"`
}

type receipt struct {
	Reference string `json:"reference"`
}

func main() {
	ledger := flag.String("ledger", "ledger.txt", "the `file` that payments are added to")
	flag.Parse()
	if err := serve(*ledger); err != nil {
		log.Fatal(err)
	}
}

func serve(path string) error {
	ledger, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer ledger.Close()

	// With no idempotent hint, toolbus starts each call at most once.
	billing := worker.NewSource("billing", "Billing", "Refunds for orders.")
	worker.Add(billing, worker.Tool{Name: "refund", Description: "Refund part of an order."},
		func(_ context.Context, call *worker.Call, in refund) (receipt, error) {
			if in.Cents <= 0 {
				return receipt{}, schemas.Errorf(schemas.CodeInvalidArguments, "cents must be above zero")
			}
			if _, err := fmt.Fprintf(ledger, "%q %d %s\n", in.Order, in.Cents, call.CallKey); err != nil {
				return receipt{}, err
			}
			return receipt{Reference: call.CallKey}, ledger.Sync()
		})

	conn, err := worker.Connect("")
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return worker.Serve(ctx, conn, billing, worker.OnAnnounce(func(_ []string, err error) {
		if err == nil {
			log.Printf("offering the tool refund, and recording payments in %s", path)
		}
	}))
}
