package config

import (
	"regexp"
	"strings"

	"github.com/toolbus/toolbus/internal/config/textfile"
)

var (
	assignment = regexp.MustCompile(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=` +
		`(?:[ \t]*"((?s:[^"\\]|\\.)*)"|[ \t]*'([^']*)'|([ \t]*[^"' \t\n#][^\n]*?|#[^\n]*?|))(?:[ \t]+#[^\n]*|[ \t]*)(?:\n|$)`)
	commentLine = regexp.MustCompile(`^[ \t]*(?:#[^\n]*)?(?:\n|$)`)
	unescape    = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`)
)

// readEnvFile reads NAME=value lines. Unlike the usual libraries it leaves $ alone, as the editors do, and never quotes
// a line in an error: both matter for passwords.
func readEnvFile(path string) (map[string]string, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	env, err := parseEnv(string(data))
	if err != nil {
		return nil, textfile.Locate(path, err)
	}
	return env, nil
}

func parseEnv(text string) (map[string]string, error) {
	env := map[string]string{}
	for rest, line := text, 1; rest != ""; {
		taken := commentLine.FindString(rest)
		if match := assignment.FindStringSubmatch(rest); match != nil {
			taken, env[match[1]] = match[0], unescape.Replace(match[2])+match[3]+strings.TrimSpace(match[4])
		}
		if taken == "" {
			return nil, &textfile.Error{Line: line, Cause: "expected NAME=value, with any quotes closed"}
		}
		rest, line = rest[len(taken):], line+strings.Count(taken, "\n")
	}
	return env, nil
}
