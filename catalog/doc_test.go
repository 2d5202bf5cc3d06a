package catalog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

func TestDocumentedOverridesApply(t *testing.T) {
	page, err := os.ReadFile(testenv.Root(t, "docs", "catalog.md"))
	must(t, err)
	_, sample, _ := strings.Cut(string(page), "```yaml")
	sample, _, _ = strings.Cut(sample, "```")
	path := filepath.Join(t.TempDir(), "toolbus.yaml")
	must(t, os.WriteFile(path, []byte(sample), 0o600))
	file, err := config.Load([]string{path}, "")
	must(t, err)

	s, c := alone(t, Options{Config: file})
	s.announce("w", "i", sourceOf("billing", "refund", "invoice"))
	equal(t, listed(t, c), "")
	equal(t, namesOf(list(t, c, anyAgent, schemas.ToolsRequest{Query: "money back"}).Tools), "refund")
	refund := resolve(t, c, "refund")
	equal(t, *refund.TimeoutMS, 30_000)
	equal(t, refund.Permissions[0].Target+" "+refund.Extensions[0], "bank.example user_token")
}
