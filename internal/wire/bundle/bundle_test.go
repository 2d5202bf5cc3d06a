package bundle

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const toDaemon = "toolbus.worker.w.result.d1."

func TestAnswersForOneDaemonShareAMessage(t *testing.T) {
	var got []string
	for message := range Pack([]Message{
		{toDaemon + "b.1", []byte(`{"output":"x y"}`)}, {"toolbus.worker.w.result.d2.c.1", []byte(`{}`)}, {toDaemon + "a.2", []byte(`{}`)},
	}, 100) {
		got = append(got, message.Subject+"|"+string(message.Data))
	}
	want := []string{toDaemon + "bundle|a.2 {}\nb.1 {\"output\":\"x y\"}\n", "toolbus.worker.w.result.d2.c.1|{}"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryAnswerArrivesOnceOnItsOwnSubject(t *testing.T) {
	prefixes := []string{toDaemon, toDaemon, toDaemon, "toolbus.worker.w.result.d10.", "_INBOX.", toDaemon + "deeper."}
	texts := []string{`{}`, `{"output":"a b"}`, `{"output":1}`, "{\n}", "", strings.Repeat("x", maxAnswer), strings.Repeat("x", maxAnswer+1)}
	bundles := 0
	rapid.Check(t, func(t *rapid.T) {
		var answers []Message
		var got, want []string
		for i := range rapid.IntRange(0, 12).Draw(t, "answers") {
			subject := fmt.Sprint(rapid.SampledFrom(prefixes).Draw(t, "prefix"), "key", i, ".1")
			text := rapid.SampledFrom(texts).Draw(t, "text")
			answers, want = append(answers, Message{subject, []byte(text)}), append(want, subject+"|"+text)
		}
		limit := rapid.SampledFrom([]int{0, 40, 60, 3 * maxAnswer}).Draw(t, "limit")
		for message := range Pack(answers, limit) {
			prefix, bundled := strings.CutSuffix(message.Subject, Token)
			if !bundled {
				got = append(got, message.Subject+"|"+string(message.Data))
				continue
			}
			if bundles++; len(message.Data) > limit || !strings.HasPrefix(prefix, "toolbus.") {
				t.Fatalf("%d bytes went to %s, with a limit of %d", len(message.Data), message.Subject, limit)
			}
			for tokens, answer := range Unpack(message.Data) {
				got = append(got, prefix+tokens+"|"+string(answer))
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Fatalf("got %.60q, want %.60q", got, want)
		}
	})
	if bundles == 0 {
		t.Error("nothing was bundled")
	}
}
