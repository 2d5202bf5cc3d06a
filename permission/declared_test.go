package permission

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/schemas"
)

func pointing(pointer string) *schemas.Tool {
	return &schemas.Tool{Name: "act", Permissions: []schemas.Permission{{Kind: schemas.KindPath, TargetFrom: pointer, Level: read}}}
}

func TestDeclared(t *testing.T) {
	const arguments = `{"path":"a","paths":["b","c"],"x/y":{"~":[{"p":"d"}]}}`
	for _, c := range []struct {
		tool *schemas.Tool
		want []schemas.Permission
	}{
		{&schemas.Tool{Name: "act"}, []schemas.Permission{{Kind: schemas.KindTool, Target: "act", Level: execute}}},
		{&schemas.Tool{Permissions: []schemas.Permission{}}, []schemas.Permission{}},
		{&schemas.Tool{Asks: true}, []schemas.Permission{}},
		{&schemas.Tool{Plans: true}, []schemas.Permission{}},
		{&schemas.Tool{Asks: true, Plans: true, Permissions: []schemas.Permission{tree("docs")}}, []schemas.Permission{tree("docs")}},
		{&schemas.Tool{Permissions: []schemas.Permission{tree("docs")}}, []schemas.Permission{tree("docs")}},
		{pointing("/path"), []schemas.Permission{reading("a")}},
		{pointing("/paths"), []schemas.Permission{reading("b"), reading("c")}},
		{pointing("/x~1y/~0/0/p"), []schemas.Permission{reading("d")}},
	} {
		if got, err := Declared(c.tool, json.RawMessage(arguments)); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %+v, %v", c.tool.Permissions, got, err)
		}
	}
}

var pointless = []string{
	`{}`, `{"path":null}`, `{"path":""}`, `{"path":[]}`, `{"path":["a",null]}`, `{"path":["a",1]}`, `{"path":1}`, `{"path":{}}`, `[]`, ``,
	`{"Path":"secret"}`, `{"path":"ok","PATH":"secret"}`,
}

func TestATargetFromThatPointsAtNothingFails(t *testing.T) {
	for _, arguments := range pointless {
		if got, err := Declared(pointing("/path"), json.RawMessage(arguments)); err == nil || !strings.Contains(err.Error(), "/path") {
			t.Errorf("%s: got %+v, %v", arguments, got, err)
		}
	}
}

func FuzzDeclared(f *testing.F) {
	for _, arguments := range append(pointless, `{"path":["a"]}`) {
		f.Add("/path", arguments)
		f.Add("/path/0", arguments)
	}
	f.Fuzz(func(t *testing.T, pointer, arguments string) {
		got, err := Declared(pointing(pointer), json.RawMessage(arguments))
		if pointer != "" && err == nil && (len(got) == 0 || got[0].Target == "" || got[0].TargetFrom != "") {
			t.Errorf("%q in %q came to %+v", pointer, arguments, got)
		}
	})
}
