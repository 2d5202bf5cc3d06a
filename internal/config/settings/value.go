package settings

import (
	"errors"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolbus/toolbus/internal/config/units"
)

// Duration is a time.Duration that may be written in days.
type Duration time.Duration

// Decode implements envconfig.Decoder.
func (d *Duration) Decode(text string) error {
	parsed, err := units.ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// Size is a number of bytes that may be written with a unit.
type Size int64

// Decode implements envconfig.Decoder.
func (s *Size) Decode(text string) error {
	parsed, err := units.ParseSize(text)
	*s = Size(parsed)
	return err
}

// List is separated by commas or spaces.
type List []string

// Decode implements envconfig.Decoder.
func (l *List) Decode(text string) error {
	*l = strings.Fields(strings.ReplaceAll(text, ",", " "))
	return nil
}

// Level is the lowest severity that is logged.
type Level zerolog.Level

// Decode implements envconfig.Decoder.
func (l *Level) Decode(text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "debug":
		*l = Level(zerolog.DebugLevel)
	case "info":
		*l = Level(zerolog.InfoLevel)
	case "warn", "warning":
		*l = Level(zerolog.WarnLevel)
	case "error":
		*l = Level(zerolog.ErrorLevel)
	default:
		return errors.New("must be debug, info, warn or error")
	}
	return nil
}
