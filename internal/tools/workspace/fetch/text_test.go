package fetch

import (
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

var base = &url.URL{Scheme: "https", Host: "example.com", Path: "/docs/"}

const article = `<!doctype html><title>Menu</title><style>p{}</style><script>let a = "<p>no</p>"</script>
<h2>Soup &amp; <em>bread</em></h2><svg><title/><text>no</text></svg>
<p>Ask   the
<a href="../cook">cook</a><a href="/x"></a> or <a href="javascript:x()">not</a>.<br><img alt="A bowl">
<ul><li></li><li><p>one</p><li>two</ul><table><tr><th>a<th>b<tr><td>1<td>2</table><pre>if x {
	y
}</pre>`

func TestText(t *testing.T) {
	ascii := strings.Repeat("a", 2000)
	for _, tc := range []struct{ contentType, body, want string }{
		{"text/html", article, "Menu\n\n## Soup & bread\n\nAsk the cook (https://example.com/cook) or not.\nA bowl\n\n- one\n\n- two\n\na | b\n1 | 2\n\nif x {\n\ty\n}"},
		{"text/html", `<meta charset="iso-8859-2">` + "\xb3", "ł"},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{"application/json", ascii + "<é>", ascii + "<é>"},
		{"text/html", ascii + "é", ascii + "é"},
		{"text/html", `<meta charset="windows-1252">` + "caf\xe9", "café"},
		{"text/plain", `<meta charset="windows-1252">é`, `<meta charset="windows-1252">é`},
		{"text/plain", "\ufeffé", "é"},
		{"text/plain", "caf\xe9", "caf\ufffd"},
		{"application/octet-stream", "plain", "plain"},
		{"application/pdf", "%PDF\xff\xd8", "binary"},
		{"application/octet-stream", "a\x00", "binary"},
	} {
		got, isText := Page{URL: base, ContentType: tc.contentType, Body: []byte(tc.body)}.Text()
		if !isText {
			got = "binary"
		}
		if got != tc.want {
			t.Errorf("%s:\ngot  %q\nwant %q", tc.contentType, got, tc.want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("text/html", []byte(article))
	f.Add("text/plain; charset=shift_jis", []byte("\x82\xa0\x82"))
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		if text, _ := (Page{URL: base, ContentType: contentType, Body: body}).Text(); !utf8.ValidString(text) {
			t.Errorf("not UTF-8: %q", text)
		}
	})
}
