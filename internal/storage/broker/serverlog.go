package broker

import (
	"fmt"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// serverLog passes the embedded server's log to the daemon's. Its notices are routine, so they count as debugging.
type serverLog struct {
	log   zerolog.Logger
	fatal atomic.Pointer[error]
}

func newServerLog(log zerolog.Logger) *serverLog {
	return &serverLog{log: log.With().Str("part", "nats").Logger()}
}

func (l *serverLog) Noticef(format string, args ...any) { l.log.Debug().Msgf(format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log.Warn().Msgf(format, args...) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log.Error().Msgf(format, args...) }
func (l *serverLog) Debugf(string, ...any)              {}
func (l *serverLog) Tracef(string, ...any)              {}

// Fatalf keeps the first cause for start-up to report, where the server's own logger would exit.
func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Errorf(format, args...)))
}

func (l *serverLog) failure() error {
	if err := l.fatal.Load(); err != nil {
		return *err
	}
	return nil
}
