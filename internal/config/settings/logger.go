package settings

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// Logger writes lines for people if out is a terminal, and JSON otherwise.
func (s Settings) Logger(out io.Writer) zerolog.Logger {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		out = readable(out)
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(zerolog.Level(s.LogLevel)).With().Timestamp().Logger()
}

func readable(out io.Writer) io.Writer {
	return zerolog.ConsoleWriter{
		Out: out, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != "",
		FormatMessage: visible, FormatFieldValue: visible,
	}
}

// visible spells out what a terminal would act on, such as escapes, line ends and right-to-left marks.
func visible(value any) string {
	if value == nil {
		return ""
	}
	text := fmt.Sprint(value)
	if encoded, ok := value.([]byte); ok {
		text = string(encoded)
	}
	var shown strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}
