//go:build unix

package workspace

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/tools/workspace/text"
	"github.com/toolbus/toolbus/schemas"
)

func pngImage(t *testing.T) string {
	var data bytes.Buffer
	must(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 2, 2))))
	return data.String()
}

func TestReadGivesRangesOfLines(t *testing.T) {
	h := start(t, map[string]string{"f": "one\ntwo\nthree", "empty": "", "dir/a": ""})
	for _, tc := range []struct {
		offset, limit int
		want, summary string
	}{
		{0, 0, "one\ntwo\nthree", "f: 3 lines"},
		{1, 3, "one\ntwo\nthree", "f: 3 lines"},
		{0, 2, "one\ntwo\n", "f: lines 1 to 2"},
		{2, 1, "two\n", "f: lines 2 to 2"},
		{3, 9, "three", "f: lines 3 to 3"},
	} {
		answer := h.call("read_file", args{"path": "f", "offset": tc.offset, "limit": tc.limit})
		same(t, []string{succeeds[string](t, answer), answer.Summary}, []string{tc.want, tc.summary})
	}
	same(t, succeeds[string](t, h.call("read_file", args{"path": "empty"})), "")
	fails(t, h.call("read_file", args{"path": "f", "offset": 4}), schemas.CodeInvalidArguments, "has 3 lines")
	fails(t, h.call("read_file", args{"path": "f", "limit": -1}), schemas.CodeInvalidArguments, "negative")
	fails(t, h.call("read_file", args{"path": ""}), schemas.CodeInvalidArguments, "empty")
	fails(t, h.call("read_file", args{"path": "gone"}), codeNoSuchFile, `"gone"`)
	fails(t, h.call("read_file", args{"path": "dir"}), codeWrongType, "list_files")
}

func TestReadShowsImagesAndDescribesOtherBinaryFiles(t *testing.T) {
	picture := pngImage(t)
	padded := picture + strings.Repeat("\x00", maxImage-len(picture))
	h := start(t, map[string]string{"odd": "\xff\xfe\x00", "pic": picture, "largest": padded, "over": padded + "\x00", "words": "BM is text"})

	answer := h.call("read_file", args{"path": "odd"})
	same(t, succeeds[string](t, answer), "[binary file, not shown: application/octet-stream, 3 bytes]")
	same(t, len(answer.Content), 0)
	same(t, h.call("read_file", args{"path": "pic"}).Content, []schemas.Content{{Type: "image", MIMEType: "image/png", Data: []byte(picture)}})
	same(t, succeeds[string](t, h.call("read_file", args{"path": "largest"})), "[image: image/png, 5242880 bytes]")
	same(t, succeeds[string](t, h.call("read_file", args{"path": "over"})), "[image too large to show: image/png, 5242881 bytes]")
	same(t, succeeds[string](t, h.call("read_file", args{"path": "words"})), "BM is text")
}

func TestALongReadSaysWhereToGoOn(t *testing.T) {
	half := strings.Repeat("x", maxRead/2-1) + "\n"
	for _, tc := range []struct{ content, ending string }{
		{half + half, "x\n"},
		{half + half + "y", "x\n[One read gives 8 MiB at most. The file goes on at offset 3.]"},
		{strings.Repeat("x", maxRead+1), "x\n[Line 1 is cut at 8 MiB. Any others start at offset 2.]"},
	} {
		part, scanner := excerpt{first: 1}, text.Scanner{MaxLine: maxRead}
		must(t, scanner.Scan(t.Context(), strings.NewReader(tc.content), int64(len(tc.content)), part.add))
		if got := part.text.String(); !strings.HasSuffix(got, tc.ending) || len(got) < maxRead {
			t.Errorf("%d bytes that end %q, want %q", len(got), got[len(got)-80:], tc.ending)
		}
	}
}
