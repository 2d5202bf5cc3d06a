package shell_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/permission/internal/shell"
)

func pattern(t testing.TB, text string) *shell.Pattern {
	t.Helper()
	p, err := shell.ParsePattern(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return p
}

func TestCovers(t *testing.T) {
	for text, lines := range map[string]struct{ in, out []string }{
		"git status *": {
			[]string{"git status", "git  'status' -s", `g\it status *.go`},
			[]string{"git statusx", "git", "./git status", "/usr/bin/git status", "X=1 git status", "sudo git status", "git stat*", "git status $X"},
		},
		"git status":     {[]string{"git status"}, []string{"git status -s", "'git status'"}},
		"cat docs/*":     {[]string{"cat docs/a/b"}, []string{"cat docs/../key", "cat docs/a key", "cat docs/.?/key"}},
		"ls *.go":        {[]string{"ls a.go", "ls *.go"}, []string{"ls {-R,a}.go"}},
		"rm '*'":         {[]string{`rm "*"`, `rm \*`}, []string{"rm *", "rm a"}},
		"git * --help":   {[]string{"git --help", "git a b --help"}, []string{"git --help a"}},
		"CI=* go test *": {[]string{"CI=1 go test"}, []string{"go test", "CI=1 X=1 go test"}},
		"sudo *":         {nil, []string{"sudo rm x"}},
		"find *":         {[]string{"find . -name x"}, []string{"find . -exec rm {} +"}},
		"sudo apt *":     {[]string{"sudo apt update"}, []string{"apt update"}},
		"sh -c 'a >b'":   {[]string{`sh -c "a >b"`}, []string{"sh -c a"}},
		"*":              {[]string{"X=1 a | sudo b"}, []string{"$X", "a >b"}},
	} {
		p := pattern(t, text)
		for _, line := range slices.Concat(lines.in, lines.out) {
			covered := !slices.ContainsFunc(split(t, line), func(part *shell.Part) bool { return !p.Covers(part) })
			if covered != slices.Contains(lines.in, line) {
				t.Errorf("%q covers %q: %v", text, line, covered)
			}
		}
	}
}

var disguises = []string{
	"rm x", "/bin/rm x", "./rm x", `\rm x`, "r''m x", `"r"m x`, `$'\x72m' x`, "X=1 rm x", "rm.exe x", "r\\\nm x",
	"a $(rm x)", "a `rm x`", "a <(rm x)", "a <<E\n$(rm x)\nE", "X=$(rm x)", "a >$(rm x)", "f() { rm x; }", "rm x\n)",
	"env rm x", "env -i -u A B=1 rm x", "env - rm x", "env --unset A rm x", "env --ignore-environment rm x", "env -S 'rm x'", "env -Srm x",
	"env -u A --split-string='rm x'", "/usr/bin/env -- rm x", "sudo rm x", "sudo -nu root rm x", "sudo -uroot rm x", "doas -u a rm x",
	"command rm x", "builtin eval rm x", "exec -a a rm x", "nohup nice -n 5 timeout -k 1 5 rm x", "nice -5 rm x", "time rm x",
	"/usr/bin/time -o f rm x", "stdbuf -oL rm x", "busybox rm x", "flock lock rm x", "flock lock -c 'rm x'", "chroot /a rm x",
	"xargs rm", "xargs -0 -n 1 rm", "xargs -I {} rm {}", "find . -exec rm {} ';'", "find . -execdir sh -c 'rm x' +", "watch -n 1 'rm x'",
	"sh -c 'rm x'", "bash -lc 'a; rm x'", "bash -o pipefail -ec 'rm x'", "bash --norc -c -- 'rm x'", `sh -c "sh -c 'sudo rm x'"`, `sh -c "rm $X"`,
	"sh <<E\nrm x\nE", "bash <<<'rm x'", "su -c 'rm x' root", "su root --command='rm x'", "eval 'rm x'", "eval r'm' x", "trap 'rm x' EXIT", "coproc rm x",
}

func TestMatchesSeesThroughDisguises(t *testing.T) {
	for _, text := range []string{"rm *", "/usr/bin/rm *"} {
		for _, line := range disguises {
			if parts := split(t, line); !slices.ContainsFunc(parts, pattern(t, text).Matches) {
				t.Errorf("%q misses %q: %q", text, line, outline(parts))
			}
		}
	}
}

func TestMayMatch(t *testing.T) {
	for text, lines := range map[string]struct{ maybe, no []string }{
		"rm *": {
			[]string{"$X x", "r? x", "{rm,x}", "RM x", "a | sh", "'"},
			[]string{"echo rm x", "rmdir x", "git rm x", "sudo -u rm ls", "timeout 5 git rm x", "xargs grep rm", "echo $X", "command -v rm"},
		},
		"git push *":         {[]string{"git -C x push", "git $X", "xargs git"}, []string{"git stash push", "git commit -m push", "git add *"}},
		"git push --force *": {[]string{"git push origin --force", "git push $X"}, []string{"git push origin"}},
	} {
		p := pattern(t, text)
		for _, line := range slices.Concat(lines.maybe, lines.no) {
			parts := split(t, line)
			if slices.ContainsFunc(parts, p.Matches) || slices.ContainsFunc(parts, p.MayMatch) != slices.Contains(lines.maybe, line) {
				t.Errorf("%q misjudges %q", text, line)
			}
		}
	}
}

func TestBadPatterns(t *testing.T) {
	pattern(t, strings.Repeat("a ", 63))
	for _, text := range []string{"", "a; b", "a;", "a &", "! a", "a | b", "a >b", "a $X", "a # b", "a '", "(a)", strings.Repeat("a ", 64)} {
		if _, err := shell.ParsePattern(text); err == nil {
			t.Errorf("%q is taken for a pattern", text)
		}
	}
}

func FuzzCommandMatcher(f *testing.F) {
	for line := range outlines {
		f.Add("a *", line)
	}
	for _, line := range disguises {
		f.Add("* x", line)
	}
	f.Add("X=* rm '*' a*b", `X=1 rm \* ab`)
	f.Fuzz(func(t *testing.T, text, line string) {
		parts, err := shell.Split(line)
		if err != nil {
			return
		}
		p, err := shell.ParsePattern(text)
		for _, part := range parts {
			if literal, ok := part.Literal(); ok {
				longer := shell.Part{Assigns: part.Assigns, Words: append(slices.Clone(part.Words), shell.Word{Text: "more"})}
				if own := pattern(t, literal); !own.Covers(part) || own.Covers(&longer) {
					t.Errorf("%q is not the pattern for just %q", literal, part.Text)
				}
			}
			if err != nil {
				continue
			}
			if p.Covers(part) && (part.Doubt != "" || part.Outer == nil && !p.Matches(part)) {
				t.Errorf("%q allows %q, which it would not deny, or which is in doubt", text, part.Text)
			}
			if p.Matches(part) && !p.MayMatch(part) {
				t.Errorf("%q is sure of %q, yet rules it out", text, part.Text)
			}
		}
	})
}
