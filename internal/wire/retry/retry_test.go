package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestDoEndsOnSuccessAFinalErrorOrTheContext(t *testing.T) {
	passing, final := errors.New("passing"), errors.New("final")
	policy := Policy{First: time.Second, Longest: 4 * time.Second, If: func(err error) bool { return errors.Is(err, passing) }}
	for _, last := range []error{nil, final, passing} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began, tries := time.Now(), 0
			err := policy.Do(ctx, func() error {
				if tries++; tries < 5 {
					return passing
				}
				return last
			})
			// Four pauses of 1, 2, 4 and 4 s, give or take a quarter.
			least, most := 8*time.Second, 14*time.Second
			if errors.Is(last, passing) {
				least, most = time.Minute, time.Minute
			}
			if took := time.Since(began); !errors.Is(err, last) || took < least || took > most {
				t.Errorf("ending on %v: got %v after %d tries in %s", last, err, tries, took)
			}
		})
	}
}
