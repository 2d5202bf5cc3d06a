//go:build unix

package core

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/schemas"
)

// inShiftJIS is "表示\n".
const inShiftJIS = "\x95\x5c\x8e\xa6\n"

func TestWhatWouldSpoilAFileIsRefusedWithoutAPrompt(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"menu": inShiftJIS, "year": "a\xf1o\n", "vault/year": "a\xf1o\n"},
		daemontest.WithConfig(`policy: {rules: [{id: no-vault, effect: deny, path: "vault/**"}]}`))
	for mention, call := range map[string]schemas.Call{
		`"menu" is not UTF-8`: p.call("edit_file", "path", "menu", "old_text", "\n", "new_text", "追加\n"),
		`"year" is not UTF-8`: p.call("read_file", "path", "year"),
		"set encoding":        p.call("write_file", "path", "year", "content", "a\ufffdo\n"),
		"U+20AC":              p.call("write_file", "path", "year", "content", "€\n", "encoding", "latin1"),
		`\ud800`:              {Name: "write_file", Arguments: json.RawMessage(`{"path":"new","content":"\ud800"}`)},
		`\udc00`:              {Name: "write_file", Arguments: json.RawMessage(`"{\"path\":\"new\",\"content\":\"\\udc00\"}"`)},
	} {
		p.expect(p.run(call)[0], schemas.StatusError, mention)
	}
	p.holds("menu", inShiftJIS)
	p.holds("year", "a\xf1o\n")
	p.holds("new", "")

	// The refusal tells something about the file, so it is only for those who may read it.
	p.expect(p.run(p.call("write_file", "path", "vault/year", "content", "x"))[0], schemas.StatusDenied, "no-vault")
}

func TestFilesInOtherEncodingsAreChangedAsTheirDiffsShow(t *testing.T) {
	t.Parallel()
	p := startProject(t, map[string]string{"menu": inShiftJIS, "year": "a\xf1o\n"})
	p.expect(p.run(p.call("read_file", "path", "year", "encoding", "latin1"))[0], schemas.StatusSuccess, `"año\n"`)
	prompt := p.ask(
		p.call("edit_file", "path", "menu", "old_text", "表示\n", "new_text", "表示\n追加\n", "encoding", "shift_jis"),
		p.call("edit_file", "path", "menu", "old_text", "追加", "new_text", "追加表", "encoding", "shift_jis"),
		p.call("write_file", "path", "year", "content", "año\nniño\n", "encoding", "latin1"))
	for i, want := range []string{" 表示\n+追加\n", " 表示\n-追加\n+追加表\n", " año\n+niño\n"} {
		if preview := prompt.Calls[i].Preview; preview == nil || !strings.HasSuffix(preview.Text, want) {
			t.Errorf("preview %d is %+v, want it to end %q", i, preview, want)
		}
	}
	p.expect(p.allow(prompt)[2], schemas.StatusSuccess, "9 bytes")
	p.holds("menu", inShiftJIS+"\x92\xc7\x89\xc1\x95\x5c\n")
	p.holds("year", "a\xf1o\nni\xf1o\n")
}
