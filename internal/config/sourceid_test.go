package config

import (
	"strings"
	"testing"
)

func TestSourceIDsAreLegalAndDistinct(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("n", 128)
	owners := map[string]string{}
	for _, name := range []string{
		"files", "io.github:files", long, long + "a", long + "b", "my files", "my/files", "my_files", "3d", "会话", "größe", "",
	} {
		id := MCPServer{Name: name}.SourceID()
		if !legalSourceID.MatchString(id) || legalSourceID.MatchString(name) != (id == name) {
			t.Errorf("%q became %q", name, id)
		}
		if other, taken := owners[id]; taken {
			t.Errorf("%q and %q both became %q", name, other, id)
		}
		owners[id] = name
	}
}
