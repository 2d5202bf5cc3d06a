package permission

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

func TestSuggestedGrantsAreNarrow(t *testing.T) {
	for _, c := range []struct {
		asked   schemas.Permission
		targets []string
		beyond  []schemas.Permission
	}{
		{file("./src/a.go", write), []string{"src/a.go"}, []schemas.Permission{file("src/b.go", write), file("src/a.go", execute)}},
		{reading("**"), []string{`\*\*`}, []schemas.Permission{reading("a")}},
		{reading("app/[id]/{a,b}?"), []string{`app/\[id\]/\{a,b\}\?`}, []schemas.Permission{reading("app/i/ax")}},
		{reading("."), nil, nil},
		{tree("docs"), []string{"docs"}, []schemas.Permission{tree(".")}},
		{domain("https://Example.com/a"), []string{"example.com"}, []schemas.Permission{domain("a.example.com")}},
		{domain("*.example.com"), nil, nil},
		{schemas.Permission{Kind: schemas.KindTool, Target: "*", Level: execute}, []string{`\*`}, []schemas.Permission{{Kind: schemas.KindTool, Target: "a", Level: execute}}},
		{command(`go  test "./..." >out && X='a b' make`), []string{"go test ./...", "out", "X='a b' make"}, []schemas.Permission{command("go test ./... -exec x")}},
		{command("rm '*'"), []string{"rm '*'"}, []schemas.Permission{command("rm *"), command("rm a")}},
		{command("rm *"), []string{"rm *;"}, []schemas.Permission{command("rm a"), command("rm * /")}},
		{command("sudo make install"), []string{"sudo make install"}, []schemas.Permission{command("make install"), command("sudo make clean")}},
		{command("cd sub && make >$OUT"), []string{"cd sub && make >$OUT"}, []schemas.Permission{command("make")}},
		{command("echo " + strings.Repeat("a", maxTarget)), nil, nil},
	} {
		suggested := inMemory(t, nil).Decide(callFor(c.asked)).Suggested
		var targets []string
		for _, g := range suggested {
			if targets = append(targets, g.Target); g.Agent != "coder" || g.Source != "files" {
				t.Errorf("%+v has no owner", g)
			}
		}
		if !slices.Equal(targets, c.targets) {
			t.Errorf("%.80q: got %q, want %q", c.asked.Target, targets, c.targets)
		}
		granted := inMemory(t, nil, suggested...)
		if got := granted.Decide(callFor(c.asked)).Effect; (got == allow) != (c.targets != nil) {
			t.Errorf("%.80q, once granted: %s", c.asked.Target, got)
		}
		for _, other := range c.beyond {
			if granted.Decide(callFor(other)).Effect != ask {
				t.Errorf("%q also allows %+v", targets, other)
			}
		}
	}
}

func codeOf(err error) schemas.Code {
	if refusal, ok := errors.AsType[*schemas.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func TestCheckGrant(t *testing.T) {
	if err := CheckGrant(schemas.Grant{Kind: schemas.KindPath, Target: strings.Repeat("a", maxTarget), Level: read, When: "args.n < 5"}); err != nil {
		t.Error(err)
	}
	for cause, bad := range map[string]schemas.Grant{
		"kind":    {Kind: "file", Target: "a", Level: read},
		"level":   {Kind: schemas.KindPath, Target: "a"},
		"blank":   {Kind: schemas.KindCommand, Level: read},
		"limit":   {Kind: schemas.KindCommand, Target: strings.Repeat("a", maxTarget+1), Level: read},
		"pattern": {Kind: schemas.KindPath, Target: "[", Level: read},
		"domain":  {Kind: schemas.KindDomain, Target: "a*.com", Level: read},
		"when":    {Kind: schemas.KindTool, Target: "a", Level: read, When: "1 +"},
	} {
		if err := CheckGrant(bad); codeOf(err) != schemas.CodeInvalidRequest || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", cause, err)
		}
	}
}
