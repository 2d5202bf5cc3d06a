package units

import (
	"testing"
	"time"
)

const refused = -1

func TestDurations(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, " 48H ": 2 * day, "7d": 7 * day, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour,
		"106751d": 106751 * day, "106752d": refused, "106751d24h": refused,
		"": refused, "30": refused, "-1s": refused, "1d-1h": refused, "7 days": refused, "1,5h": refused, "1 5m": refused,
	} {
		if got, err := ParseDuration(text); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestSizes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "4MiB": 4 << 20, " 4 mib": 4 << 20, "500KB": 500_000, "1.5GiB": 3 << 29,
		"": refused, "-1": refused, "1,5MB": refused, "lots": refused, "9EiB": refused,
	} {
		if got, err := ParseSize(text); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzNothingIsNegative(f *testing.F) {
	f.Add("106751d23h")
	f.Add("8EiB")
	f.Fuzz(func(t *testing.T, text string) {
		duration, _ := ParseDuration(text)
		if size, _ := ParseSize(text); size < 0 || duration < 0 {
			t.Errorf("%q: %d bytes, %v", text, size, duration)
		}
	})
}
