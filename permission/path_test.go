package permission

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

func reading(target string) schemas.Permission { return file(target, read) }

func TestAllowedPaths(t *testing.T) {
	for pattern, want := range map[string]map[schemas.Effect][]string{
		"docs":       {allow: {"docs", "docs/", "./docs/a/b", "x/../docs/a"}, ask: {"docs2", "x/docs", "docs/../a", "/docs", "../docs", `docs/..\a`, "Docs"}},
		"./docs/**":  {allow: {"docs", "docs/a/b"}, ask: {"docs2/a", "."}},
		"docs/*.md":  {allow: {"docs/a.md"}, ask: {"docs/a/b.md", "docs/a.md/b", "docs"}},
		"*":          {allow: {"a"}, ask: {".", "..", "a/b"}},
		"**":         {allow: {".", "a/b", "..a"}, ask: {"..", "a/../../b", "/etc/passwd", "~/a", "./~root/a", `C:\a`, "c:a", `..\a`, `\a`, "file:///a"}},
		".":          {allow: {".", "a/b"}, ask: {"../a", "/"}},
		"/tmp/**":    {allow: {"/tmp/a", "//tmp//a"}, ask: {"tmp/a", "/tmp/../etc", "../tmp/a"}},
		"../yard/**": {allow: {"../yard/a"}, ask: {"../../yard/a", "yard/a"}},
		"~/notes":    {allow: {"~/notes/a"}, ask: {"~/../notes", "notes"}},
	} {
		t.Run(pattern, func(t *testing.T) { expect(t, inMemory(t, rules{{Effect: allow, Path: pattern}}), reading, want) })
	}
}

func TestDeniedPaths(t *testing.T) {
	for pattern, want := range map[string]map[schemas.Effect][]string{
		"**/*.pem": {deny: {"key.pem", "./a/../key.pem", "a/b.pem/c", "/etc/key.pem", "../key.pem", `a\key.pem`}, ask: {"KEY.PEM"}, allow: {"key.pem2"}},
		"vault": {
			deny:  {"vault", "vault/a/b", "../ws/vault/a", "/srv/ws/vault", "~/ws/vault", `vault\a`, `C:\ws\vault`},
			allow: {"vaults", "a/vault", ".", "/srv"},
		},
		".":           {deny: {".", "a", "/a", ".."}},
		"/etc/**":     {deny: {"/etc", "/a/../etc/passwd", "../../etc/passwd"}, ask: {"../passwd"}, allow: {"etc/passwd", "/srv/etc/a"}},
		"~/.ssh":      {deny: {"~/.ssh/id", "/home/u/.ssh/id", "../.ssh"}, allow: {"~/a", "/tmp/a"}},
		"{/etc,/var}": {deny: {"/var/log"}, allow: {"var"}},
	} {
		t.Run(pattern, func(t *testing.T) {
			expect(t, inMemory(t, rules{{Effect: allow}, {Effect: deny, Path: pattern}}), reading, want)
		})
	}
}

func TestARecursivePermissionNeedsAllBelowIt(t *testing.T) {
	e := inMemory(t, rules{{Effect: allow, Path: "docs"}, {Effect: allow, Path: "*/src/**"}, {Effect: allow, Path: "lib*"}, {Effect: deny, Path: "docs/x"}})
	expect(t, e, tree, map[schemas.Effect][]string{allow: {"docs", "docs/a", "a/src"}, ask: {".", "a", "lib"}, deny: {"docs/x", "docs/x/y"}})
}

func TestExceptListsWhatRulesHoldBack(t *testing.T) {
	e := inMemory(t, rules{
		{Effect: allow}, {Effect: deny, Path: "**/*.pem"}, {Effect: ask, Path: "hr/**"}, {Effect: deny, Path: "src/gen", Level: write},
		{Effect: deny, Path: "a", Agent: "other"}, {Effect: deny, Path: "b", When: "false"}, {Effect: ask, Path: "src/c/**", When: "args.missing"},
		{Effect: deny, Path: "/etc/**"},
	})
	keys := []string{"**/*.pem", "**/*.pem/**"}
	for folder, want := range map[string][]string{
		".":    append(keys, "hr/**", "src/c/**"),
		"src":  append(keys, "src/c/**"),
		"docs": keys,
		"hr":   keys, // the person who allows this search allows the folder
		"/":    append(keys, "**/hr/**", "**/src/c/**", "/etc/**"),
	} {
		permission := tree(folder)
		permission.Except = []string{"the tool's own"}
		if got := e.Decide(callFor(permission)).Allowed[0].Except; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", folder, got, want)
		}
	}
}

func TestBuiltinRules(t *testing.T) {
	off := false
	for _, c := range []struct {
		policy              config.Policy
		source              string
		plain, secret, edit schemas.Effect
	}{
		{config.Policy{}, "workspace", allow, ask, ask},
		{config.Policy{}, "files", ask, ask, ask},
		{config.Policy{Rules: rules{{Effect: allow}}}, "workspace", allow, ask, allow},
		{config.Policy{Builtin: &off}, "workspace", ask, ask, ask},
		{config.Policy{Rules: rules{{ID: "builtin-secrets", Effect: deny, Path: "vault"}}}, "workspace", allow, allow, ask},
	} {
		policy, err := Compile(c.policy)
		if err != nil {
			t.Fatal(err)
		}
		decide := func(permission schemas.Permission) schemas.Effect {
			return policy.decide(&Call{Source: c.source, Permissions: []schemas.Permission{permission}}, nil).Effect
		}
		if decide(reading("go.mod")) != c.plain || decide(tree(".")) != c.plain || decide(file("go.mod", write)) != c.edit {
			t.Errorf("%+v: a plain file is misjudged", c)
		}
		for _, secret := range []string{".env", "app/.env.local", "tls/server.key", ".ssh/config", "id_ed25519"} {
			if got := decide(reading(secret)); got != c.secret {
				t.Errorf("%+v: %s: got %s", c, secret, got)
			}
		}
	}
}

func TestBuiltinRulesAskForSecretsAndHooks(t *testing.T) {
	e := inMemory(t, rules{{Effect: allow, Path: "**", Level: write}})
	judge := func(needed schemas.Permission) Verdict {
		return e.Decide(Call{Source: "workspace", Permissions: []schemas.Permission{needed}})
	}
	except := judge(tree(".")).Allowed[0].Except
	for want, names := range map[schemas.Effect]string{
		ask: `prod.env credentials.json terraform.tfstate terraform.tfstate.backup .kube/config .docker/config.json .vault-token
			id_rsa.bak id_rsa id_ed25519_work id_rsa.pub.old .env .envrc .env~ .env-prod .env.e .env.q .env- id_rsa2 .env.examples .env.example.local
			.env.staging .env.test .env.development app/prod.env.bak a/b/server.key.old credentials.json.bak prod.tfvars
			.config/gh/hosts.yml kubeconfig _netrc .bash_history serviceAccountKey.json release.keystore prod.env.backup prod.env.orig
			server.key.orig secrets.yaml.bak secrets.prod.yaml prod.tfvars.bak .npmrc.bak .netrc~ .vault-token.bak .prod.env.swp .mcp.json
			kubeconfig.yaml .cargo/credentials AuthKey.p8`,
		allow: `.env.example .env.sample app/.env.template .env.dist id_rsa.pub id_ed25519.pub environment.go .envoy/x env.d.ts
			credentials/credentials.go secrets.go main.tf docker/config.json a.keys .git/HEAD .gitignore .vscode/tasks.json`,
	} {
		for name := range strings.FieldsSeq(names) {
			skipped := slices.ContainsFunc(except, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
			if got := judge(reading(name)).Effect; got != want || skipped != (want == ask) {
				t.Errorf("reading %s: got %s, and a search skips it: %v", name, got, skipped)
			}
		}
	}
	for want, names := range map[schemas.Effect]string{
		ask: `.git/hooks/pre-commit .git/config .git lib/.git/hooks/post-merge .GIT/config .husky/pre-push .vscode/tasks.json .mcp.json .bashrc
			.pre-commit-config.yaml lefthook.yml .claude/hooks/run.sh`,
		allow: `.gitignore .gitattributes .github/README.md src/git/hooks.go .vscode/extensions.json .env.example`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := judge(file(name, write)).Effect; got != want {
				t.Errorf("writing %s: got %s", name, got)
			}
		}
	}
}

func TestARestrictionHoldsByTheFullPathToo(t *testing.T) {
	t.Setenv("HOME", "/home/a[1]")
	const root = "/home/a[1]/shop"
	for _, c := range []struct {
		pattern, target string
		want            schemas.Effect
	}{
		{`/home/a\[1\]/shop/vault`, "vault/key", deny},
		{"~/shop/vault/**", "vault/key", deny},
		{"~/shop/vault/**", "src/vault/key", allow},
		{"~/shop", "README.md", deny},
		{"/**/*.sql", "db/dump.sql", deny},
		{"/{etc/passwd,root}", "README.md", allow},
		{"~/other/**", "README.md", allow},
		{"~/**", "README.md", allow},
		{"/**", "README.md", allow},
		{"home/**", "README.md", allow},
	} {
		e := inMemory(t, rules{{Effect: allow}, {Effect: deny, Path: c.pattern}})
		if got := e.Decide(Call{Root: root, Permissions: []schemas.Permission{reading(c.target)}}).Effect; got != c.want {
			t.Errorf("%s under %s: got %s", c.target, c.pattern, got)
		}
		if walk := e.Decide(Call{Root: root, Permissions: []schemas.Permission{tree(".")}}); walk.Effect == allow {
			skipped := slices.ContainsFunc(walk.Allowed[0].Except, func(pattern string) bool {
				return doublestar.MatchUnvalidated(pattern, root+"/"+c.target)
			})
			if skipped != (c.want == deny) {
				t.Errorf("a search under %s skips %s: %v", c.pattern, c.target, skipped)
			}
		}
	}
}

func FuzzPathMatcher(f *testing.F) {
	for _, pattern := range []string{"**", ".", "docs", "docs/*", "**/*.pem", "{a,b/c}/**", "/etc/**", "../x", `a\*`, "[a-c]"} {
		for _, target := range []string{".", "docs/a", "a/../../x", "/etc/a.pem", "b/c/d", "a*", `docs\..\..\x`, "~/a"} {
			f.Add(pattern, target)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, target string) {
		p, err := parsePathPattern(pattern)
		needs, bad := needsOf(reading(target))
		if err != nil || bad != nil || len(pattern) > 64 {
			return
		}
		n := &needs[0]
		if again := parsePath(n.path.String()); again != n.path {
			t.Fatalf("%q reads as %+v, and then as %+v", target, n.path, again)
		}
		clean := path.Clean(target)
		outside := path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../")
		if p.covers(n) && (outside && p.anchor == "" || p.match(n) != yes) {
			t.Errorf("%q allows %q, which is outside or which it would not deny", pattern, target)
		}
		if n.path.anchor != "" || p.anchor != "" || p.match(n) != yes || strings.Contains(target, `\`) {
			return
		}
		if p.match(&need{shown: n.shown, path: parsePath("/srv/ws/" + clean)}) != yes {
			t.Errorf("%q denies %q, but not by its absolute name", pattern, target)
		}
		skips := func(except string) bool { return doublestar.MatchUnvalidated(except, clean) }
		if p.rest != "" && clean != "." && !slices.ContainsFunc(p.below(cleanPath{}), skips) {
			t.Errorf("%q denies %q, but a search would read it", pattern, target)
		}
	})
}
