package settings

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

var update = flag.Bool("update", false, "write the tables in docs/settings.md anew")

const (
	tablesStart = "<!-- From internal/config/settings: go test ./internal/config/settings -update -->\n"
	tablesEnd   = "\n<!-- End of generated tables -->\n"
)

func tables(t *testing.T) string {
	var text strings.Builder
	for field := range reflect.TypeFor[Settings]().Fields() {
		if group := field.Tag.Get("group"); group != "" {
			fmt.Fprintf(&text, "\n## %s\n\n| Variable | Default | Meaning |\n|---|---|---|\n", group)
		}
		name, standard, meaning := field.Tag.Get("envconfig"), field.Tag.Get("default"), field.Tag.Get("desc")
		if !strings.HasPrefix(name, "TOOLBUS_") || meaning == "" {
			t.Errorf("%s needs a variable's full name and a desc", field.Name)
		}
		if standard != "" {
			standard = "`" + standard + "`"
		}
		fmt.Fprintf(&text, "| `%s` | %s | %s |\n", name, standard, meaning)
	}
	return text.String()
}

func TestTheReferenceMatchesTheSettings(t *testing.T) {
	t.Parallel()
	path := testenv.Root(t, "docs", "settings.md")
	page, err := os.ReadFile(path)
	before, rest, _ := strings.Cut(string(page), tablesStart)
	written, after, found := strings.Cut(rest, tablesEnd)
	if err != nil || !found {
		t.Fatalf("no generated part in %s: %v", path, err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(before+tablesStart+tables(t)+tablesEnd+after), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if written != tables(t) {
		t.Error("docs/settings.md is out of date: run go test ./internal/config/settings -update")
	}
}
