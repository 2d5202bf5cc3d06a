// Package bundle puts the answers of calls that end together into one message, since NATS spends more on taking a
// message into the daemon's account than on a small answer's bytes.
//
// An answer's subject is toolbus.worker.<worker>.result.<daemon>.<call_key>.<attempt>. A bundle's has Token in place of
// the last two tokens. Each of its lines holds those two, a space, and the answer.
package bundle

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

// Token ends a bundle's subject.
const Token = "bundle"

// maxAnswer is the size above which an answer is sent by itself, since bundling it would save little.
const maxAnswer = 4 << 10

// Message is data for a subject.
type Message struct {
	Subject string
	Data    []byte
}

// Pack yields messages that carry all the answers, with no bundle larger than the limit. It sorts the answers.
func Pack(answers []Message, limit int) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		slices.SortFunc(answers, func(a, b Message) int { return strings.Compare(a.Subject, b.Subject) })
		for rest := answers; len(rest) > 0; {
			message, count := packFirst(rest, limit)
			if rest = rest[count:]; !yield(message) {
				return
			}
		}
	}
}

// packFirst makes a message of the first answer, and of as many of the next as can go with it.
func packFirst(answers []Message, limit int) (_ Message, count int) {
	prefix, size := daemonPrefix(answers[0].Subject), 0
	for _, answer := range answers {
		line := len(answer.Subject) - len(prefix) + len(answer.Data) + len(" \n")
		if prefix == "" || !strings.HasPrefix(answer.Subject, prefix) || len(answer.Data) > maxAnswer || size+line > limit ||
			bytes.IndexByte(answer.Data, '\n') >= 0 {
			break
		}
		size, count = size+line, count+1
	}
	if count < 2 {
		return answers[0], 1
	}
	lines := make([]byte, 0, size)
	for _, answer := range answers[:count] {
		lines = append(append(lines, answer.Subject[len(prefix):]...), ' ')
		lines = append(append(lines, answer.Data...), '\n')
	}
	return Message{prefix + Token, lines}, count
}

// daemonPrefix returns a reply subject up to its call key, or "" if the subject is not one that a daemon made.
func daemonPrefix(subject string) string {
	if tokens := strings.Split(subject, "."); len(tokens) == 7 && tokens[0] == "toolbus" && tokens[3] == "result" {
		return subject[:len(subject)-len(tokens[5])-len(".")-len(tokens[6])]
	}
	return ""
}

// Unpack yields, for each answer of a bundle, the last two tokens of its own subject and its data.
func Unpack(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for line := range bytes.Lines(data) {
			tokens, answer, ok := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
			if ok && !yield(string(tokens), answer) {
				return
			}
		}
	}
}
