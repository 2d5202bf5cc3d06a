package workspace

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/toolbus/toolbus/schemas"
)

const (
	// progressInterval gathers a command's many small writes into few messages.
	progressInterval = 50 * time.Millisecond
	// maxPipeBuffer is the most that Linux lets a pipe hold.
	maxPipeBuffer = 1 << 20
)

// output collects what a command prints, and reports it as progress meanwhile.
type output struct {
	stdout, stderr *outputPipe
	report         func(schemas.Progress)
	// ended is closed once both pipes have been read to their end, and reported.
	ended chan struct{}
}

type outputPipe struct {
	reader, writer *os.File
	transcript     transcript
}

func newOutput(report func(schemas.Progress)) (*output, error) {
	stdout, err := newOutputPipe("stdout")
	if err != nil {
		return nil, err
	}
	stderr, err := newOutputPipe("stderr")
	if err != nil {
		return nil, errors.Join(err, stdout.reader.Close(), stdout.writer.Close())
	}
	return &output{stdout: stdout, stderr: stderr, report: report, ended: make(chan struct{})}, nil
}

func newOutputPipe(stream string) (*outputPipe, error) {
	reader, writer, err := os.Pipe()
	return &outputPipe{reader: reader, writer: writer, transcript: transcript{stream: stream}}, err
}

// follow starts reading, once the command has its copies of the writers.
func (o *output) follow() {
	drained := make(chan struct{})
	go func() {
		var pipes sync.WaitGroup
		pipes.Go(o.stdout.drain)
		o.stderr.drain()
		pipes.Wait()
		close(drained)
	}()
	go func() {
		defer close(o.ended)
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for last := false; !last; {
			select {
			case <-ticker.C:
			case <-drained:
				last = true
			}
			o.stdout.transcript.flush(o.report)
			o.stderr.transcript.flush(o.report)
		}
	}()
}

func (o *output) await(limit time.Duration) {
	select {
	case <-o.ended:
	case <-time.After(limit):
	}
}

// finish does not wait for a process that left the group and still holds a pipe.
func (o *output) finish() (stdout, stderr string) {
	_ = o.stdout.reader.SetReadDeadline(time.Now()) // fails if the pipe has ended already
	_ = o.stderr.reader.SetReadDeadline(time.Now())
	<-o.ended
	return o.stdout.transcript.String(), o.stderr.transcript.String()
}

func (p *outputPipe) drain() {
	p.writer.Close()
	defer p.reader.Close()
	if _, err := io.Copy(&p.transcript, p.reader); errors.Is(err, os.ErrDeadlineExceeded) {
		// A deadline stops a read even when data is waiting, so take what the pipe still holds.
		rest := make([]byte, maxPipeBuffer)
		_ = p.reader.SetReadDeadline(time.Now().Add(outputGrace))
		n, _ := p.reader.Read(rest)
		_, _ = p.transcript.Write(rest[:n])
	}
}
