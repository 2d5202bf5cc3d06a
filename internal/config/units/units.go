// Package units parses durations and sizes as people write them.
package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	errDuration = errors.New("must be a duration with a unit, such as 500ms, 90s, 15m, 48h or 7d")
	errSize     = errors.New("must be a size, such as 4096, 500KB, 4MiB or 10GiB")

	leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)
	splitNumber = regexp.MustCompile(`\d[\s\pZ]+\d`)
)

// ParseDuration reads a duration as Go writes it, which may start with days: "90s", "1h30m", "7d", "1d 12h". It is
// never negative, and only zero needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	if splitNumber.MatchString(text) {
		return 0, errDuration
	}
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	var total time.Duration
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, err := strconv.ParseFloat(match[1], 64)
		if days *= float64(24 * time.Hour); err != nil || days >= math.MaxInt64 {
			return 0, errDuration
		}
		if total, text = time.Duration(days), text[len(match[0]):]; text == "" {
			return total, nil
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || total+rest < 0 {
		return 0, errDuration
	}
	return total + rest, nil
}

// ParseSize reads a number of bytes, where KB is 1,000 and KiB is 1,024.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	// A comma is a decimal point to some and a thousands separator to others.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errSize
	}
	return int64(size), nil
}
