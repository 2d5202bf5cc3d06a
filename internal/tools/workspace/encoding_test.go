//go:build unix

package workspace

import (
	"maps"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

const (
	// shiftJIS is "表示\n". The second byte of 表 is that of a backslash.
	shiftJIS = "\x95\x5c\x8e\xa6\n"
	latin1   = "a\xf1o\n"
)

func (a args) in(encoding string) args {
	with := maps.Clone(a)
	with["encoding"] = encoding
	return with
}

func overwrite(path, content string) args { return args{"path": path, "content": content} }

func TestAFileThatIsNotUTF8IsNeitherShownNorChangedUntilItsEncodingIsNamed(t *testing.T) {
	files := map[string]string{
		"sjis": shiftJIS, "latin1": latin1, "dos": latin1 + "\x1a", "late": strings.Repeat("plain\n", 20_000) + latin1,
		"cut": "a\n\xe8\xbf", "surrogate": "\xff\xfea\x00\n\x00\x00\xd8b\x00", "marked": "\ufeff" + latin1,
	}
	h := start(t, files)
	for name, mention := range map[string]string{
		"sjis": "not UTF-8", "latin1": "set encoding", "dos": "not UTF-8", "late": "line 20001", "cut": "line 2",
		"surrogate": "not UTF-16LE", "marked": "byte order mark",
	} {
		fails(t, h.call("read_file", args{"path": name}), "wrong_encoding", mention)
		fails(t, h.call("edit_file", replace(name, "\n", "追加\n")), "wrong_encoding", mention)
		fails(t, h.call("write_file", overwrite(name, "a\ufffdo\n")), "wrong_encoding", mention)
		h.holds(name, files[name])
	}
	fails(t, h.call("edit_file", replace("sjis", `\`, "/")), "wrong_encoding", "not UTF-8")
	h.holds("sjis", shiftJIS)
}

func TestARangeOfLinesSaysThatOthersAreNotUTF8(t *testing.T) {
	h := start(t, map[string]string{"f": "one\n" + latin1 + "three"})
	for offset, want := range map[int]string{1: "one\n", 3: "three\n"} {
		got := succeeds[string](t, h.call("read_file", args{"path": "f", "offset": offset, "limit": 1}))
		if !strings.HasPrefix(got, want+"[The file is not UTF-8") || !strings.Contains(got, "line 2") {
			t.Errorf("offset %d: %q", offset, got)
		}
	}
}

func TestANamedEncodingIsReadEditedAndWrittenBack(t *testing.T) {
	h := start(t, nil)
	for _, tc := range []struct{ encoding, stored, text, oldText, newText, edited string }{
		{"shift_jis", shiftJIS, "表示\n", "\n", "追加\n", "\x95\x5c\x8e\xa6\x92\xc7\x89\xc1\n"},
		{"cp932", "\x95\x5c\\\r\n", "表\\\n", `\`, "/\n", "\x95\x5c/\r\n\r\n"},
		{"Latin-1", latin1, "año\n", "año", "niño", "ni\xf1o\n"},
		{"latin1", "\x80\x81a", "\u0080\u0081a", "a", "b", "\x80\x81b"},
		{"cp1252", "\x80a", "€a", "a", "“", "\x80\x93"},
		{"utf-16le", "a\x00\xfd\xff", "a\ufffd", "a", "🙂", "\x3d\xd8\x42\xde\xfd\xff"},
		{"iso-2022-jp", "\x1b$BI=<(\x1b(B\n", "表示\n", "表", "表a追", "\x1b$BI=\x1b(Ba\x1b$BDI<(\x1b(B\n"},
		// Shift_JIS has two codes for 髙, and two for ≒.
		{"sjis", "\xee\xe0\xfb\xfc a \x87\x90", "髙髙 a ≒", "a ≒", "≒ b", "\xee\xe0\xfb\xfc \x87\x90 b"},
	} {
		h.put("f", tc.stored)
		same(t, succeeds[string](t, h.call("read_file", args{"path": "f"}.in(tc.encoding))), tc.text)
		succeeds[string](t, h.call("write_file", overwrite("f", tc.text).in(tc.encoding)))
		h.holds("f", tc.stored)
		succeeds[string](t, h.call("edit_file", replace("f", tc.oldText, tc.newText).in(tc.encoding)))
		h.holds("f", tc.edited)
	}
}

func TestAChangeThatTheEncodingCannotMakeExactlyIsRefused(t *testing.T) {
	h := start(t, nil)
	for _, tc := range []struct{ encoding, stored, oldText, newText, mention string }{
		{"latin1", latin1, "o", "€", "U+20AC"},
		{"ascii", "o", "o", "ñ", "U+00F1"},
		{"shift_jis", shiftJIS, "示", "🙂", "U+1F642"},
		{"shift_jis", "a\n\x95", "a", "b", "line 2"},
		{"shift_jis", "\xee\xe0\xfb\xfc", "髙髙", "髙a髙", "two ways"},
		{"iso-2022-jp", "\x1b$BI=\x1b(Ja\n", "a", "b", "other bytes"},
		{"iso-2022-jp", "a\n", "a", "\x1b$BI=", "ISO-2022-JP"},
		{"utf-16", "a\x00", "a", "b", "utf-16le"},
		{"latin1", "año\n", "o", "ó", "valid UTF-8"},
	} {
		h.put("f", tc.stored)
		fails(t, h.call("edit_file", replace("f", tc.oldText, tc.newText).in(tc.encoding)), "wrong_encoding", tc.mention)
		h.holds("f", tc.stored)
	}
	fails(t, h.call("write_file", overwrite("new", "€").in("latin1")), "wrong_encoding", "U+20AC")
	h.lacks("new")
	for _, name := range []string{"klingon", "iso-2022-kr", "utf-7", "replacement", "iso88591x"} {
		for tool, arguments := range map[string]args{
			"read_file": {"path": "f"}, "search_files": {"pattern": "a"}, "write_file": overwrite("f", ""), "edit_file": replace("f", "a", "b"),
		} {
			fails(t, schemas.Answer{Error: h.plan(tool, arguments.in(name)).Error}, schemas.CodeInvalidArguments, "such as")
		}
	}
}

func TestAWriteConvertsOnlyWhenItNamesTheEncodingAndThePreviewSaysSo(t *testing.T) {
	h := start(t, nil)
	for _, tc := range []struct{ stored, encoding, content, preview, want string }{
		{"a\xf1o\r\n", "utf-8", "año\n", "--- a/f\t(not UTF-8)\n+++ b/f\t(UTF-8)\n@@ -1 +1 @@\n-a\\xf1o\n+año\n", "año\r\n"},
		{"año\n", "latin1", "año\n", `This changes the encoding of "f" from UTF-8 to ISO-8859-1, and none of its text.`, latin1},
		{"\xff\xfea\x00", "utf-8", "a", `This changes the encoding of "f" from UTF-16LE to UTF-8, and none of its text.`, "a"},
		{"\xfe\xff\x00a", "utf-16", "", "--- a/f\t(UTF-16BE)\n+++ b/f\t(UTF-16BE)\n@@ -1 +0,0 @@\n-a\n\\ No newline at end of file\n", "\xfe\xff"},
		{"\ufeffa\n", "utf-8", "b\n", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n", "\ufeffb\n"},
		{"a\n", "utf-16", "a\n", `This changes the encoding of "f" from UTF-8 to UTF-16LE, and none of its text.`, "\xff\xfea\x00\n\x00"},
		{"a\x00", "utf-8", "a", `This replaces "f", which is not a text file, with 1 byte.`, "a"},
	} {
		h.put("f", tc.stored)
		call := h.plan("write_file", overwrite("f", tc.content).in(tc.encoding))
		if call.Preview == nil {
			t.Fatal(call.Error)
		}
		same(t, call.Preview.Text, tc.preview)
		succeeds[string](t, call.invoke())
		h.holds("f", tc.want)
	}

	h.put("f", "a\x00\n\x00") // UTF-16 with no mark cannot be told from a binary file
	fails(t, h.call("write_file", overwrite("f", "a\n")), "wrong_encoding", "set encoding")
	h.holds("f", "a\x00\n\x00")
}

func TestAByteOrderMarkOutranksTheArgumentOfAReadOrAnEdit(t *testing.T) {
	h := start(t, map[string]string{"f": "\xff\xfe\xf1\x00"})
	same(t, succeeds[string](t, h.call("read_file", args{"path": "f"}.in("shift_jis"))), "ñ")
	succeeds[string](t, h.call("edit_file", replace("f", "ñ", "€").in("latin1")))
	h.holds("f", "\xff\xfe\xac\x20")
}

func TestARefusedChangeCannotWriteEvenIfTheFileBecomesUTF8(t *testing.T) {
	h := start(t, map[string]string{"f": latin1})
	call := h.plan("edit_file", replace("f", "o", "os"))
	same(t, call.Permissions, []schemas.Permission{{Kind: schemas.KindPath, Target: "f", Level: schemas.LevelRead}})
	h.put("f", "año\n")
	fails(t, call.invoke(), schemas.CodePermissionChanged, "call again")
	h.holds("f", "año\n")
}

func TestAnEditMayFollowTheCommandThatConvertsItsFile(t *testing.T) {
	h := start(t, map[string]string{"f": latin1})
	command := h.plan("run_command", args{"command": "echo año > f"})
	edit := h.plan("edit_file", replace("f", "o", "os"), command)
	succeeds[commandOut](t, command.invoke())
	succeeds[string](t, edit.invoke())
	h.holds("f", "años\n")
}

func TestSearchNamesTheFilesThatItCouldNotReadAsText(t *testing.T) {
	h := start(t, map[string]string{"latin1": "year\n" + latin1, "utf8": "año\n", "wide": "a\x00\xf1\x00o\x00"})
	out := succeeds[searchOut](t, h.call("search_files", args{"pattern": "año|year"}))
	same(t, out.Matches, []match{{"latin1", 1, "year"}, {"utf8", 1, "año"}})
	if len(out.Notes) != 2 || !strings.Contains(out.Notes[0], `not UTF-8: "latin1"`) || !strings.Contains(out.Notes[1], `binary: "wide"`) {
		t.Errorf("notes %q", out.Notes)
	}
	same(t, succeeds[searchOut](t, h.call("search_files", args{"pattern": "año", "path": "latin1"}.in("latin1"))),
		searchOut{Matches: []match{{"latin1", 2, "año"}}})
}

func TestACommandSaysWhenItsOutputIsNotUTF8(t *testing.T) {
	h := start(t, map[string]string{"f": latin1})
	out := succeeds[commandOut](t, h.call("run_command", args{"command": "cat f"}))
	if out.Stdout != "a\ufffdo\n" || !strings.Contains(out.Note, "not UTF-8") {
		t.Errorf("%+v", out)
	}
	same(t, succeeds[commandOut](t, h.call("run_command", args{"command": "echo \ufffd"})).Note, "")
}
