package text

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

// ErrBinary says that a file is not text.
var ErrBinary = errors.New("is not a text file")

// Line is a line of a file.
type Line struct {
	// Number starts at 1.
	Number int
	// Text ends in LF, unless the file does not. It is valid only during the visit.
	Text []byte
	// Clipped says that the line was longer than Text.
	Clipped bool
}

// Scanner reads files of any size a line at a time, in bounded memory. It may be used for one file after another.
type Scanner struct {
	// MaxLine is the most bytes of a line that are kept.
	MaxLine int

	raw  *bufio.Reader
	line []byte
}

// Scan visits each line of a file of the given size, until visit returns false.
func (s *Scanner) Scan(ctx context.Context, file io.Reader, size int64, visit func(Line) bool) error {
	reader, err := s.decode(file, size)
	if err != nil {
		return err
	}
	for number := 1; ; number++ {
		clipped, err := s.readLine(ctx, reader)
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		if len(s.line) == 0 || !visit(Line{Number: number, Text: s.line, Clipped: clipped}) || last {
			return nil
		}
	}
}

func (s *Scanner) decode(file io.Reader, size int64) (*bufio.Reader, error) {
	if s.raw == nil {
		s.raw = bufio.NewReaderSize(nil, 64<<10)
	}
	s.raw.Reset(file)
	head, err := s.raw.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	format, isText := sniff(head, size)
	if !isText {
		return nil, ErrBinary
	}
	if _, err := s.raw.Discard(len(format.mark)); err != nil {
		return nil, err
	}
	if format.wide != nil {
		return bufio.NewReader(format.wide.NewDecoder().Reader(s.raw)), nil
	}
	return s.raw, nil
}

func (s *Scanner) readLine(ctx context.Context, reader *bufio.Reader) (clipped bool, err error) {
	s.line = s.line[:0]
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		var part []byte
		part, err = reader.ReadSlice('\n')
		room := s.MaxLine - len(s.line)
		clipped = clipped || len(part) > room
		s.line = append(s.line, part[:min(len(part), room)]...)
	}
	if clipped {
		s.line = WholeCharacters(s.line)
	} else if body, isCRLF := bytes.CutSuffix(s.line, []byte("\r\n")); isCRLF {
		s.line = append(body, '\n')
	}
	return clipped, err
}
