// Package view lays out what the daemon says for people at a terminal.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/toolbus/toolbus/internal/cli/terminal"
	"github.com/toolbus/toolbus/internal/wire"
	"github.com/toolbus/toolbus/schemas"
)

const (
	plain  = terminal.Plain
	bold   = terminal.Bold
	dim    = terminal.Dim
	red    = terminal.Red
	green  = terminal.Green
	yellow = terminal.Yellow
)

type row = []terminal.Span

func cell(text string) terminal.Span {
	if text == "" {
		return dim.Of("-")
	}
	return terminal.Span{Text: text}
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// span formats a duration, rounded for people to read.
func span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0fh", d.Hours())
	default:
		return fmt.Sprintf("%.0fd", d.Hours()/24)
	}
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

var shellWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./][A-Za-z0-9_@%+=:,./-]*$`)

// quoted makes an id one word of a command that a person may paste.
func quoted(word string) string {
	if shellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func compact(raw json.RawMessage) string {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return string(raw)
	}
	return unescape(out.String())
}

// jsonEscape takes an escaped backslash as a whole, so that what follows it is not mistaken for an escape.
var jsonEscape = regexp.MustCompile(`\\\\|\\u[[:xdigit:]]{4}`)

// unescape spells out the characters that JSON text escapes without need. Go's encoder does that to "<" and "&",
// Python's to every accent, and a model could to hide a word from its approver.
func unescape(text string) string {
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		code, err := strconv.ParseUint(escape[2:], 16, 16)
		if r := rune(code); err == nil && unicode.IsPrint(r) && r != '"' && r != '\\' {
			return string(r)
		}
		return escape
	})
}

// value writes JSON for reading, with every digit and key as it came. Text of several lines is shown as those lines.
func value(s *terminal.Screen, indent int, raw json.RawMessage) {
	if text, ok := asText(raw); ok {
		s.Block(indent, text, nil)
		return
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := decoder.Token(); open != json.Delim('{') || !decoder.More() {
		s.Block(indent, indented(raw), nil)
		return
	}
	for decoder.More() {
		key, _ := decoder.Token()
		var member json.RawMessage
		if decoder.Decode(&member) != nil {
			return
		}
		name := fmt.Sprint(key)
		if !shellWord.MatchString(name) {
			name = fmt.Sprintf("%q", name)
		}
		text, isText := asText(member)
		if line := compact(member); len(line) <= 72 && !strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
			s.Block(indent, name+": "+line, nil)
			continue
		}
		s.Block(indent, name+":", nil)
		if !isText {
			text = indented(member)
		}
		s.Block(indent+2, text, nil)
	}
}

func asText(raw json.RawMessage) (text string, ok bool) {
	ok = bytes.HasPrefix(raw, []byte(`"`)) && wire.Unmarshal(raw, &text) == nil
	return text, ok
}

func indented(raw json.RawMessage) string {
	var out bytes.Buffer
	if line := compact(raw); len(line) <= 72 || json.Indent(&out, raw, "", "  ") != nil {
		return line
	}
	return unescape(out.String())
}

func permission(p schemas.Permission) string {
	text := fmt.Sprintf("%s %s %q", p.Level, p.Kind, p.Target)
	if p.TargetFrom != "" {
		text = fmt.Sprintf("%s the %s at %s", p.Level, p.Kind, p.TargetFrom)
	}
	if p.Recursive {
		text += " and all below it"
	}
	if len(p.Except) > 0 {
		text += ", except " + strings.Join(p.Except, ", ")
	}
	return text
}

func statusStyle(status schemas.Status) terminal.Style {
	switch status {
	case schemas.StatusSuccess:
		return green
	case schemas.StatusBackground:
		return terminal.Cyan
	case schemas.StatusError, schemas.StatusDenied:
		return red
	default:
		return yellow
	}
}

func hints(h schemas.Hints) string {
	var set []string
	for _, hint := range []struct {
		name  string
		value *bool
	}{
		{"read-only", h.ReadOnly}, {"idempotent", h.Idempotent}, {"destructive", h.Destructive},
		{"open-world", h.OpenWorld}, {"long-running", h.LongRunning},
	} {
		if hint.value != nil && *hint.value {
			set = append(set, hint.name)
		}
	}
	return strings.Join(set, ", ")
}
