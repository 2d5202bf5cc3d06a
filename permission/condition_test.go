package permission

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

func TestWhen(t *testing.T) {
	const holds, doesNot, fails = "holds", "does not hold", "fails"
	effects := map[string][3]schemas.Effect{holds: {allow, ask, deny}, doesNot: {ask, allow, allow}, fails: {ask, ask, failed}}
	for _, c := range []struct{ when, arguments, want string }{
		{"args.n > 50", `{"n":1.10}`, doesNot},
		{"args.n > 50", `{"n":50.10}`, holds},
		{"args.n > 50", `{"n":50.00}`, doesNot},
		{"args.n > 49.5", `{"n":5e1}`, holds},
		{"args.n == 1.1", `{"n":1.10}`, holds},
		{"args.n == 9007199254740995", `{"n":9007199254740995}`, holds},
		{"args.n == 9007199254740996", `{"n":9007199254740995}`, doesNot},
		{"args.n < 9007199254740993", `{"n":9007199254740992.0}`, holds},
		{"args.n > 50", `{"n":18446744073709551615}`, holds},
		{"args.n > 50", `{"n":50.000000000000000001}`, fails},
		{"args.n > 50", `{"n":18446744073709551617}`, fails},
		{"args.n > 0", `{"n":1e-400}`, fails},
		{"args.n > 50", `{"n":1e999999999}`, fails},
		{"args.n > 50", `{"n":51,"other":1e999}`, holds},
		{"50 in args.list", `{"list":[50.000000000000000001]}`, fails},
		{"args.o != {'n': 50}", `{"o":{"n":50.000000000000000001}}`, fails},
		{"args.list.exists(i, i.n > 50)", `{"list":[{"n":1},{"n":50.5}]}`, holds},
		{"args.list.all(i, i.n < 50)", `{"list":[{"n":1e999},{"n":60}]}`, fails},
		{"args.n > 50", `{}`, fails},
		{"args.n > 50", `{"n":"60"}`, fails},
		{"args.n > 50", `[`, fails},
		{"args.n", `{"n":1}`, fails},
		{"args.?n.orValue(0) > 50", ``, doesNot},
		{"args.n == null", `{"n":null}`, holds},
		{"principal == 'u1' && context.tier.lowerAscii() == 'gold' && hints.readonly && !has(hints.destructive)", `{}`, holds},
		{"args.l.all(a, args.l.all(b, a == b))", `{"l":[1` + strings.Repeat(",1", 50) + `]}`, holds},
		{"args.l.all(a, args.l.all(b, a == b))", `{"l":[1` + strings.Repeat(",1", 500) + `]}`, fails},
	} {
		call := callFor(file("a", read))
		call.Arguments, call.Principal, call.Context = json.RawMessage(c.arguments), "u1", json.RawMessage(`{"tier":"Gold"}`)
		call.Hints.ReadOnly = new(true)
		for i, written := range []rules{
			{{ID: "it", Effect: allow, When: c.when}},
			{{ID: "it", Effect: ask, When: c.when}, {Effect: allow}},
			{{ID: "it", Effect: deny, When: c.when}, {Effect: allow}},
		} {
			v := inMemory(t, written).Decide(call)
			if effectOf(v) != effects[c.want][i] || v.Effect == deny && !strings.Contains(v.Reason, `"it"`) {
				t.Errorf("%s when %s, on %.60s: it %s, yet got %s (%s)", written[0].Effect, c.when, c.arguments, c.want, effectOf(v), v.Reason)
			}
		}
		granted := inMemory(t, nil, schemas.Grant{Kind: schemas.KindPath, Target: "a", Level: read, Principal: "u1", When: c.when})
		if got := granted.Decide(call).Effect; got != effects[c.want][0] {
			t.Errorf("a grant when %s, on %.60s: got %s", c.when, c.arguments, got)
		}
	}
}

// FuzzNumbers compares a rule's view of a number with exact arithmetic.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"50", "50.10", "50.000000000000000001", "49.99999999999999999999", "5e1", "-0.0", "1e308", "1E-400", "9223372036854775808"} {
		f.Add(seed)
	}
	e := inMemory(f, rules{{Effect: allow}, {Effect: deny, When: "args.n > 50"}})
	f.Fuzz(func(t *testing.T, number string) {
		call := callFor()
		call.Arguments = json.RawMessage(`{"n":` + number + `}`)
		v := e.Decide(call)
		if v.Failed || !json.Valid([]byte(number)) {
			return
		}
		if exact, ok := new(big.Rat).SetString(strings.TrimSpace(number)); !ok || (exact.Cmp(big.NewRat(50, 1)) > 0) != (v.Effect == deny) {
			t.Errorf("%s: got %s", number, v.Effect)
		}
	})
}
