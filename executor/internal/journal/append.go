package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/toolbus/toolbus/internal/wire"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolbus/toolbus/executor/internal/batch"
	"github.com/toolbus/toolbus/internal/storage/store"
)

const (
	repeatPause = 100 * time.Millisecond
	// headerRoom is what a message needs beside its record.
	headerRoom = 512
)

// Errors of an append, beside store.ErrConflict. After any of them, the record is not in the journal.
var (
	ErrTooLarge = errors.New("the record does not fit in a message")
	ErrRefused  = errors.New("JetStream refused the record")
)

// Append adds a record if the batch's last is still at the expected sequence, and sets the record's own.
// When an acknowledgement does not come, it repeats the same append until it knows the outcome or the context ends.
func (j *Journal) Append(ctx context.Context, address Address, expected uint64, record *batch.Record) error {
	record.Format = store.Format
	buffer := wire.NewBuffer()
	defer buffer.Release()
	err := buffer.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode a record: %w", err)
	}
	data := buffer.Bytes()
	if int64(len(data)+headerRoom) > j.store.Conn.MaxPayload() {
		return ErrTooLarge
	}
	subject := string(address.Filter())
	for doubt := false; ; doubt = true {
		if j.grouper == nil || doubt || len(data) > maxGroupedBytes {
			record.Sequence, err = j.publisher.publish(message(subject, expected, data))
		} else {
			record.Sequence, err = j.grouper.publish(message(subject, expected, data))
		}
		_, refused := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil:
			j.see(record.Sequence)
			return nil
		case store.IsConflict(err) && !doubt:
			return store.ErrConflict
		case store.IsConflict(err):
			if settled, err := j.readBack(ctx, address, expected, record); settled {
				return err
			}
		case refused && !doubt:
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(repeatPause):
		}
	}
}

func message(subject string, expected uint64, data []byte) nats.Msg {
	return nats.Msg{Subject: subject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(expected, 10)},
	}}
}

// readBack finds out whether a repeated append conflicted with its own first try, or with another daemon's record.
func (j *Journal) readBack(ctx context.Context, address Address, expected uint64, record *batch.Record) (settled bool, err error) {
	next, err := j.Next(ctx, address.Filter(), expected+1)
	switch {
	case err != nil:
		return false, err
	case next != nil && next.Nonce == record.Nonce:
		record.Sequence = next.Sequence
		return true, nil
	case next != nil:
		return true, store.ErrConflict
	}
	// Either a write is still being replicated, or retention has taken the record that was expected.
	last, err := j.Last(ctx, address)
	return err == nil && last == nil && expected != 0, store.ErrConflict
}
