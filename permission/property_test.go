package permission

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/schemas"
)

// check runs a property from a fixed seed, unless the command line gives another.
func check(t *testing.T, property func(*rapid.T)) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(t, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "500")))
	}
	rapid.Check(t, property)
}

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "pick") }

var patterns = map[schemas.Kind][]string{
	schemas.KindPath:    {"**", ".", "/**", "vault", "vault/**", "**/*.pem", "*/key.pem", "src"},
	schemas.KindDomain:  {"*", "*.example.com", "bank.example.com", "other.test"},
	schemas.KindCommand: {"*", "rm *", "sudo *", "sh *", "env *", "cat *", "sudo rm *"},
	schemas.KindTool:    {"*", "act"},
}

var (
	kinds      = []schemas.Kind{schemas.KindPath, schemas.KindDomain, schemas.KindCommand, schemas.KindTool}
	conditions = []string{"", "", "", "true", "false", "args.n > 50", "args.missing"}
)

func anyRule(t *rapid.T) config.Rule {
	r := config.Rule{
		Effect: pick(t, allow, allow, allow, ask, deny), Agent: pick(t, "", "", "c*", "other"), Tool: pick(t, "", "", "act", "other"),
		Level: pick(t, "", "", read, write, execute), When: pick(t, conditions...),
	}
	switch kind := pick(t, kinds...); kind {
	case schemas.KindPath:
		r.Path = pick(t, patterns[kind]...)
	case schemas.KindDomain:
		r.Domain = pick(t, patterns[kind]...)
	case schemas.KindCommand:
		r.Command = pick(t, patterns[kind]...)
	}
	return r
}

func anyGrant(t *rapid.T) schemas.Grant {
	kind := pick(t, kinds...)
	return schemas.Grant{Kind: kind, Target: pick(t, patterns[kind]...), Level: pick(t, read, execute, schemas.LevelAdmin), When: pick(t, conditions...)}
}

// forbidden makes a rule's target, and a permission that is known to fall under it however it is spelt.
func forbidden(t *rapid.T) (config.Rule, schemas.Permission) {
	name := pick(t, "", "./", "src/../", "../ws/", "/srv/ws/") + "vault" + pick(t, "/", "//", "/./", "/x/../") + "key.pem"
	onPath := config.Rule{Path: pick(t, "vault", "vault/**", "**/*.pem", "*/key.pem", "vault/key.pem")}
	var rule config.Rule
	var line string
	switch pick(t, "path", "domain", "tool", "command", "redirection") {
	case "path":
		return onPath, file(name, pick(t, read, write))
	case "domain":
		return config.Rule{Domain: pick(t, "*", "*.example.com", "bank.example.com")},
			domain(pick(t, "bank.example.com", "BANK.example.com.", "bank.example.com:443", "https://other.test@bank.example.com/a"))
	case "tool":
		return config.Rule{Tool: pick(t, "act", "a*")}, pick(t, reading("src"), command("cat a"), domain("other.test"))
	case "command":
		rule, line = config.Rule{Command: "rm *"}, pick(t, "", "env ", "sudo -u a ", "xargs ", "X=1 ", "timeout 1 ")+pick(t, "rm", "/bin/rm", `r\m`, `"rm"`)+" x"
	default:
		rule, line = onPath, "cat a "+pick(t, "<", ">", ">>", "2>")+name
	}
	for range rapid.IntRange(0, 3).Draw(t, "layers") {
		quoted := "'" + strings.ReplaceAll(line, "'", `'\''`) + "'"
		line = pick(t, "cat a; "+line, line+" | cat", "( "+line+" )", "cat $( "+line+" )", "sh -c "+quoted, "eval "+quoted, "sudo bash -c "+quoted)
	}
	return rule, command(line)
}

func anyCall(t *rapid.T, permission schemas.Permission) Call {
	call := callFor(rapid.Permutation([]schemas.Permission{permission, pick(t, reading("src/a"), command("cat a"))}).Draw(t, "needs")...)
	call.Arguments, call.MidCall = json.RawMessage(fmt.Sprintf(`{"n":%s}`, pick(t, "51", "50.10", "50.000000000000000001"))), rapid.Bool().Draw(t, "mid-call")
	return call
}

func TestNoRulesOrGrantsGetPastARuleThatDeniesOrAsks(t *testing.T) {
	check(t, func(t *rapid.T) {
		rule, permission := forbidden(t)
		rule.Effect, rule.Level, rule.When = pick(t, deny, ask), pick(t, "", read), pick(t, "", "args.n > 50", "args.missing")
		call := anyCall(t, permission)
		others := rapid.SliceOfN(rapid.Custom(anyRule), 0, 6).Draw(t, "rules")
		// The grants include those that a person could have stored for this very call, before the rule was written.
		grants := append(rapid.SliceOfN(rapid.Custom(anyGrant), 0, 4).Draw(t, "grants"), inMemory(t, nil).Decide(call).Suggested...)
		v := inMemory(t, rapid.Permutation(append(others, rule)).Draw(t, "order"), grants...).Decide(call)
		if v.Effect == allow || rule.Effect == deny && (v.Effect != deny || len(v.Allowed) > 0) {
			t.Fatalf("%+v got %s past %+v", call.Permissions, v.Effect, rule)
		}
	})
}

func TestOrderOfRulesNeverMattersAndRestrictionsNeverHelp(t *testing.T) {
	strictness := []schemas.Effect{allow, ask, deny}
	check(t, func(t *rapid.T) {
		_, permission := forbidden(t)
		call := anyCall(t, permission)
		written, grants := rapid.SliceOfN(rapid.Custom(anyRule), 0, 6).Draw(t, "rules"), rapid.SliceOfN(rapid.Custom(anyGrant), 0, 4).Draw(t, "grants")
		got := effectOf(inMemory(t, written, grants...).Decide(call))
		if shuffled := effectOf(inMemory(t, rapid.Permutation(written).Draw(t, "order"), grants...).Decide(call)); shuffled != got {
			t.Fatalf("%s, and in another order %s", got, shuffled)
		}
		extra := anyRule(t)
		extra.Effect = pick(t, ask, deny)
		before, after := inMemory(t, written, grants...).Decide(call).Effect, inMemory(t, append(written, extra), grants...).Decide(call).Effect
		if slices.Index(strictness, after) < slices.Index(strictness, before) {
			t.Fatalf("%+v turned %s into %s", extra, before, after)
		}
	})
}

func TestASearchReadsNoFileThatCouldNotBeReadAlone(t *testing.T) {
	check(t, func(t *rapid.T) {
		written := append(rapid.SliceOfN(rapid.Custom(anyRule), 0, 5).Draw(t, "rules"), config.Rule{Effect: allow, Path: pick(t, "**", "src", "vault")})
		e := inMemory(t, written, rapid.SliceOfN(rapid.Custom(anyGrant), 0, 2).Draw(t, "grants")...)
		folder := pick(t, ".", "src", "vault")
		search := e.Decide(callFor(tree(folder)))
		if search.Effect != allow {
			return
		}
		for _, name := range []string{"a", "key.pem", "src/a", "src/key.pem", "src/old.pem/a", "vault/a", "vault/deep/a"} {
			skipped := slices.ContainsFunc(search.Allowed[0].Except, func(except string) bool { return doublestar.MatchUnvalidated(except, name) })
			if (folder == "." || strings.HasPrefix(name, folder+"/")) && !skipped && e.Decide(callFor(reading(name))).Effect != allow {
				t.Fatalf("a search of %s reads %s", folder, name)
			}
		}
	})
}
