package compat

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/config"
	"github.com/toolbus/toolbus/internal/test/harness/daemontest"
	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/schemas"
)

var (
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

func TestThePromisedCommands(t *testing.T) {
	t.Parallel()
	var current facts
	var visit func(words ...string)
	visit = func(words ...string) {
		name := strings.Join(append([]string{"toolbus"}, words...), " ")
		current.add("%s", name)
		help := daemontest.Run(t, daemontest.Command(t, nil, append(words, "--help")...)).Stdout
		_, flags, _ := strings.Cut(help, "\nFlags:")
		for _, flag := range flagLine.FindAllStringSubmatch(flags, -1) {
			if flag[3] != "" {
				flag[3] = " VALUE"
			}
			for _, spelling := range flag[1:3] {
				if spelling != "" && flag[2] != "--help" {
					current.add("%s %s%s", name, spelling, flag[3])
				}
			}
		}
		if list := commandList.FindStringSubmatch(help); list != nil {
			for line := range strings.Lines(list[1]) {
				visit(append(words[:len(words):len(words)], strings.Fields(line)[0])...)
			}
		}
	}
	visit()
	hold(t, "commands", current, always)
}

// inSource finds the pattern's first group in the code of some folders, less their tests.
func inSource(t *testing.T, pattern string, folders ...string) (found facts) {
	wanted := regexp.MustCompile(pattern)
	for _, folder := range folders {
		paths, err := filepath.Glob(testenv.Root(t, folder, "*.go"))
		check(t, err)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			source, err := os.ReadFile(path)
			check(t, err)
			for _, match := range wanted.FindAllSubmatch(source, -1) {
				found.add("%s", match[1])
			}
		}
	}
	return found
}

func TestThePromisedVariables(t *testing.T) {
	t.Parallel()
	current := inSource(t, `"(TOOLBUS_[A-Z_]*[A-Z])"`, "internal/config/settings", "internal/cli/dial", "internal/tools/standalone", "bus", "cmd/toolbus")
	hold(t, "variables", current, readManual(t, "").hasWord)
}

func TestThePromisedConfigKeys(t *testing.T) {
	t.Parallel()
	var current facts
	var visit func(prefix string, section reflect.Type)
	visit = func(prefix string, section reflect.Type) {
		switch section.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(prefix, section.Elem())
		case reflect.Struct:
			for field := range section.Fields() {
				switch key, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
				case option == "inline":
					visit(prefix, field.Type)
				case key != "" && key != "-":
					current.add("%s", prefix+key)
					visit(prefix+key+".", field.Type)
				}
			}
		}
	}
	for section := range reflect.TypeFor[config.File]().Fields() {
		visit(strings.ToLower(section.Name)+".", section.Type)
	}
	docs := readManual(t, "")
	hold(t, "config", current, func(key string) bool { return docs.hasWord(key[strings.LastIndex(key, ".")+1:]) })
}

// The console's own routes are no promise.
func TestThePromisedRoutes(t *testing.T) {
	t.Parallel()
	current := inSource(t, `mux\.Handle(?:Func)?\("((?:[A-Z]+ )?/(?:v1/[^"]+|[a-z]+))",`, "internal/api/gateway")
	d := daemontest.Start(t)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, d.HTTP+"/v1/openapi.json", nil)
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+d.Token(schemas.RoleAgent))
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	check(t, json.NewDecoder(response.Body).Decode(&document))
	var described facts
	for path, methods := range document.Paths {
		for method := range methods {
			described.add("%s %s", strings.ToUpper(method), path)
		}
	}
	docs := readManual(t, "")
	hold(t, "routes", append(current, described...), func(route string) bool {
		return slices.Contains(described, route) || strings.Contains(string(docs), route[strings.Index(route, "/"):])
	})
}
