package workspace

import (
	"path"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolbus/toolbus/schemas"
)

// The shortcut by way of a literal never lets through what the pattern matches.
func FuzzExceptions(f *testing.F) {
	f.Add("**/*.pem", "a/key.pem")
	f.Add("Vault/**", "Vault")
	f.Add("**/id_{rsa,ed25519}", "id_rsa")
	f.Add(`a\*[^a-z]?`, "a*Bc")
	f.Add("[", "anything")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if len(pattern) > 40 || len(name) > 40 || path.IsAbs(pattern) { // matching may take exponential time
			return
		}
		except := newExceptions([]schemas.Permission{{Except: []string{pattern}}}, "/ws")
		if want := !doublestar.ValidatePattern(pattern) || doublestar.MatchUnvalidated(pattern, name); want && !except.match(name) {
			t.Errorf("%q lets %q through", pattern, name)
		}
	})
}
