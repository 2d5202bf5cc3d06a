package permission

import (
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

var domains = map[schemas.Effect][]string{
	allow: {"example.com", "a.b.example.com", "EXAMPLE.com.", "example.com:8443", "https://user@example.com:1/a?b", "xn--bcher-kva.test", "_a.example.com", "*.a.example.com"},
	ask:   {"notexample.com", "example.com.evil.test", "https://example.com@evil.test/", "https://evil.test/example.com", "a.bücher.test", "192.0.2.2"},
	deny:  {"bad.example.com", "BAD.example.com.:80", "ｂａｄ.example。com", "192.0.2.1", "[::ffff:192.0.2.1]:80", "http://[2001:DB8:0::1]/", "*", "*.example.com"},
	failed: {
		"example.com/a", "evil.test#.example.com", "evil.test@example.com", `https://evil.test\@example.com`, "a..example.com", "example.com:evil.test",
		"3221225985", "0xc0.0.2.1", "192.0.2.01", "file:///a", "a b", "0\xe200", strings.Repeat("a.", 127) + "b",
	},
}

func TestDomains(t *testing.T) {
	expect(t, inMemory(t, rules{
		{Effect: allow, Domain: "*.Example.com"}, {Effect: allow, Domain: "bücher.test"},
		{Effect: deny, Domain: "bad.example.com"}, {Effect: deny, Domain: "192.0.2.1"}, {Effect: deny, Domain: "2001:db8::1"},
	}), domain, domains)
}

func FuzzDomainMatcher(f *testing.F) {
	for _, targets := range domains {
		for _, target := range targets {
			f.Add("*.example.com", target)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, target string) {
		p, err := parseHost(pattern)
		needs, bad := needsOf(domain(target))
		if err != nil || bad != nil {
			return
		}
		n := &needs[0]
		if again, err := hostOf(n.shown.Target); err != nil || again != n.host {
			t.Fatalf("%q reads as %+v, and then as %+v (%v)", target, n.host, again, err)
		}
		if p.covers(n) && (p.match(n) != yes || p.name != "" && !strings.HasSuffix("."+n.host.name, "."+p.name)) {
			t.Errorf("%q allows %q", pattern, target)
		}
	})
}
