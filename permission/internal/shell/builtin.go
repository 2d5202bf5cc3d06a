package shell

import (
	"slices"
	"strings"
)

// builtin notes what a shell's own commands do beyond their arguments: run text, change folder, or change what later
// commands mean.
func (r reader) builtin(part *Part, name string, args []Word) {
	if len(args) > 0 && args[0].Text == "--" {
		args = args[1:]
	}
	switch name {
	case "cd", "chdir", "pushd", "popd":
		folder := "."
		if len(args) > 0 {
			folder = args[len(args)-1].Text
		}
		r.folderChanges = append(r.folderChanges, folder)
	case "source", ".":
		r.folderChanges = append(r.folderChanges, ".")
		if len(args) > 0 && isStream(args[0]) {
			r.unknown(part.Text, "the shell reads its commands from its input")
		}
	case "eval":
		r.line(args)
	case "trap":
		if len(args) > 1 && args[0].Text != "-" {
			r.line(args[:1])
		}
	case "alias", "hash", "enable", "mapfile", "readarray", "compgen", "fc":
		r.unknown(part.Text, "it may change what other commands run")
	case "printf", "test", "[", "wait":
		// Bash evaluates an index in the variable that -v or -p names, and a file pattern can yield either word.
		if slices.ContainsFunc(args, func(arg Word) bool {
			return arg.Dynamic && arg.Text != "$?" || strings.HasPrefix(arg.Text, "-v") || name == "wait" && strings.HasPrefix(arg.Text, "-")
		}) {
			part.Doubt = "it may set or evaluate a variable"
		}
	case "read", "unset", "getopts", "declare", "typeset", "local", "export", "readonly", "let":
		if slices.ContainsFunc(args, func(arg Word) bool { return arg.Dynamic || strings.ContainsAny(arg.Text, "[(") }) {
			part.Doubt = "it may evaluate an index"
		}
	}
}
