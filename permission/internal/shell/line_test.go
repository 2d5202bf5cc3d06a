package shell_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/permission/internal/shell"
)

func split(t testing.TB, line string) []*shell.Part {
	t.Helper()
	parts, err := shell.Split(line)
	if err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return parts
}

// outline writes each part as its text, after < or > for a file, + if it is wrapped and ? if it is in doubt.
func outline(parts []*shell.Part) (texts []string) {
	for _, part := range parts {
		mark := map[shell.Action]string{shell.Read: "<", shell.Write: ">"}[part.Action]
		if part.Outer != nil {
			mark = "+" + mark
		}
		if part.Doubt != "" {
			mark = "?" + mark
		}
		texts = append(texts, mark+part.Text)
	}
	return texts
}

var outlines = map[string][]string{
	"":                                 nil,
	"# nothing":                        nil,
	`echo "a; b"`:                      {`echo "a; b"`},
	"a && b || c | d; e & f\ng":        {"a", "b", "c", "d", "e", "f", "g"},
	"(a; { b; }); if c; then d; fi":    {"a", "b", "c", "d"},
	"X=1 a; Y=2; export Z=3":           {"X=1 a", "Y=2", "export Z=3"},
	"a <in >out >>more 2>err <>both":   {"a", "<in", ">out", ">more", ">err", ">both"},
	"a 2>&1 >&2 3>&- >/dev/null":       {"a"},
	"a >file &>all >|forced":           {"a", ">file", ">all", ">forced"},
	"a 1<kept >/dev/stdout":            {"a", "<kept", ">/dev/stdout"},
	"{ a; } >out":                      {">out", "a"},
	">out":                             {">out"},
	"a <<'E'\n$(b)\nE":                 {"a"},
	"a <<E\nplain\nE":                  {"a"},
	"a *.go ~/x {1,2} $?":              {"a *.go ~/x {1,2} $?"},
	"a \\\n  b":                        {"a \\\n  b"},
	"a $(b) `c` <(d)":                  {"?a $(b) `c` <(d)", "b", "c", "d"},
	"a ${x:-$(b)}":                     {"?a ${x:-$(b)}", "b"},
	"a <<<$(b)":                        {"a", "?a <<<$(b)", "b"},
	"a >$f >*.txt >~/x >l/../x":        {"a", "?>$f", "?>*.txt", "?>~/x", "?>l/../x"},
	"cd sub && a >out 2>/tmp/err":      {"cd sub", "a", "?>out", ">/tmp/err", "?>sub/out"},
	"cd x; cd y; >out":                 {"cd x", "cd y", "?>out", "?>x/out", "?>y/out", "?>x/y/out"},
	"for PATH in x; do a; done":        {"?for PATH in x; do a; done", "a"},
	"a() { b; }":                       {"?a() { b; }", "b"},
	"a\n(((":                           {"a", "?a\n((("},
	"sudo -u root a b":                 {"sudo -u root a b", "+a b"},
	"timeout -s KILL 5 a":              {"timeout -s KILL 5 a", "+a"},
	"sh -c 'a >out'":                   {"sh -c 'a >out'", "+a", "+>out"},
	"sh script.sh":                     {"sh script.sh"},
	"command -v a":                     {"command -v a"},
	"env go test -Short":               {"env go test -Short", "+go test -Short"},
	"find . -exec a {} + -exec b \\;":  {"find . -exec a {} + -exec b \\;", "+a {}", "+b"},
	"env -C sub sh -c 'a >out'":        {"env -C sub sh -c 'a >out'", "+sh -c 'a >out'", "+a", "?+>out"},
	"git log @{u} HEAD~1; [ -f x ]; a": {"git log @{u} HEAD~1", "[ -f x ]", "a"},
}

func TestSplit(t *testing.T) {
	for line, want := range outlines {
		if got := outline(split(t, line)); !slices.Equal(got, want) {
			t.Errorf("%q:\n got %q\nwant %q", line, got, want)
		}
	}
}

func TestWhatCannotBeKnownIsInDoubt(t *testing.T) {
	for _, line := range []string{
		"$X", "a $X", "a $((1))", "{a,b}", "a*", `"X=a/b" c`, "a 'open", "[[ a ]]", "((a))", "let a", "x[1]=2", "x=(a)", "x+=1",
		"case a in a) ;; esac", "a <<E\n$x\nE", "a {fd}>out", "a 10>out", "a > ''",
		// A POSIX shell, or the parser, reads these otherwise than bash.
		"a &>/dev/null b", "a >&'$(b)'", "a >&-b", `a $'\' ; b #'`, `a $"b"`, "a\\\r\nb", "a\r#; b", "a # \\\nb", "a\\\nb",
		// These run or change what is not written.
		"a | sh", "sh -s", "sh -", "bash /dev/stdin", ". /dev/stdin", "sh -c $X", "xargs sh -c", "xargs -I% sh -c 'a %'", "xargs -I% % a",
		"sudo -i", "sudo -u * a", "env -S 'a b'", "eval a *", "alias a=b", "hash -p /x a",
		"printf -v PATH x", "test -v 'a[$(b)]'", "test *", "read 'a[$(b)]'",
	} {
		if parts := split(t, line); !slices.ContainsFunc(parts, func(p *shell.Part) bool { return p.Doubt != "" }) {
			t.Errorf("%q is taken as known: %q", line, outline(parts))
		}
	}
}

func TestLimits(t *testing.T) {
	for name, line := range map[string]func(extra int) string{
		"bytes": func(extra int) string { return strings.Repeat("a", shell.MaxBytes+extra) },
		"parts": func(extra int) string { return strings.Repeat("a;", shell.MaxParts+extra) },
		"words": func(extra int) string { return strings.Repeat("a ", shell.MaxWords+extra) },
		"deep":  func(extra int) string { return strings.Repeat("env ", shell.MaxDepth+extra) + "a" },
	} {
		if _, err := shell.Split(line(0)); err != nil {
			t.Errorf("%s, at the limit: %v", name, err)
		}
		if _, err := shell.Split(line(1)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s, over the limit: %v", name, err)
		}
	}
}

func TestDeepNestingEnds(t *testing.T) {
	for _, opening := range []string{"(", "$(", "{ ", "${a:-", "eval ", "sudo --x ", "cd a;>b;"} {
		t.Run(opening, func(t *testing.T) {
			parts, err := shell.Split(strings.Repeat(opening, 20_000))
			if err == nil && !slices.ContainsFunc(parts, func(p *shell.Part) bool { return p.Doubt != "" }) {
				t.Error("it is taken as known")
			}
		})
	}
}
