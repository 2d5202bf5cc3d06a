package workspace

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolbus/toolbus/schemas"
)

func TestTranscriptIsWholeUpToItsLimit(t *testing.T) {
	whole := "a" + strings.Repeat("é", keptBytes-1) + "z"
	var stream transcript
	_, _ = stream.Write([]byte(whole))
	if stream.String() != whole {
		t.Error("a stream at the limit was cut")
	}
	_, _ = stream.Write([]byte("!"))
	if got := stream.String(); !utf8.ValidString(got) || !strings.Contains(got, "é\n[2 bytes left out here.") {
		t.Errorf("got %q", strings.ReplaceAll(got, "éé", ""))
	}
}

func TestProgressHasWholeCharactersAndTrueOffsets(t *testing.T) {
	var stream transcript
	var written string
	for _, step := range []struct {
		write    string
		reported int
	}{
		{"a\xe2\x82", 1},
		{"\xacb", 4},
		{"", 0},
		{strings.Repeat("€", 10_000), 30_000},
		{strings.Repeat("€", maxFlush), maxFlush - 1},
	} {
		written += step.write
		_, _ = stream.Write([]byte(step.write))
		reported := 0
		stream.flush(func(progress schemas.Progress) {
			reported += len(progress.Chunk)
			if !utf8.ValidString(progress.Chunk) || len(progress.Chunk) > maxChunk || !strings.HasPrefix(written[*progress.Offset:], progress.Chunk) {
				t.Errorf("bad chunk %.20q at %d", progress.Chunk, *progress.Offset)
			}
		})
		if reported != step.reported {
			t.Errorf("after %.10q: %d bytes reported, want %d", step.write, reported, step.reported)
		}
	}
}
