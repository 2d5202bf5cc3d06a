package settings

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Misspelt returns a warning for each environment variable whose name is close to a setting's. It ignores other unknown
// TOOLBUS_ variables, which may be meant for a client.
func Misspelt() []string {
	var known, warnings []string
	for field := range reflect.TypeFor[Settings]().Fields() {
		known = append(known, field.Tag.Get("envconfig"))
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "TOOLBUS_") || strings.HasPrefix(name, "TOOLBUS_TLS_") || slices.Contains(known, name) {
			continue
		}
		if i := slices.IndexFunc(known, func(setting string) bool { return levenshtein.ComputeDistance(name, setting) <= 2 }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting: did you mean %s?", name, known[i]))
		}
	}
	return warnings
}
