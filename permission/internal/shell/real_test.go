//go:build unix

package shell_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/testenv"
	"github.com/toolbus/toolbus/permission/internal/shell"
)

// fragments name only the programs p and q, and files in the current folder.
var fragments = []string{
	"p", "q", " p", " q", " ", " ", "\t", "f", "1", "2", "-", "X=", ";", "\n", "&", "&&", "|", "!", "(", ")", "{ ", "; }",
	"'", "'", `"`, `"`, `\`, `\`, " \\\n", "$", "#", "`", ">", ">>", "<", ">&", "<<E\n", "<<'E'\n", "<<-E\n", "\nE\n", "E", "\r", "é", "eval ", "time ",
}

// TestShellsDoWhatWasRead gives real shells the random lines that Split is sure of.
func TestShellsDoWhatWasRead(t *testing.T) {
	programs := t.TempDir()
	for _, name := range []string{"p", "q"} {
		script := "#!/bin/sh\nIFS='^'\nprintf '%s~' \"" + name + "^$*\" >>\"$RAN\"\n"
		if err := os.WriteFile(filepath.Join(programs, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	shells := []string{testenv.Program(t, "sh"), testenv.Program(t, "bash")}
	random := rand.New(rand.NewPCG(1, 2))
	for tried := 0; tried < 150; {
		line := "p "
		for range 2 + random.IntN(9) {
			line += fragments[random.IntN(len(fragments))]
		}
		var foreseen []string
		for _, part := range split(t, line) {
			if part.Doubt != "" {
				foreseen = nil
				break
			}
			foreseen = append(foreseen, trace(part))
		}
		if foreseen == nil {
			continue
		}
		tried++
		for _, program := range shells {
			for _, deed := range deeds(t, program, programs, line) {
				if !slices.Contains(foreseen, deed) {
					t.Errorf("%s -c %q did %q, and only %q was foreseen", program, line, deed, foreseen)
				}
			}
		}
	}
}

func trace(part *shell.Part) string {
	if part.Action == shell.Write {
		return ">" + part.Text
	}
	var words []string
	for _, word := range part.Words {
		words = append(words, word.Text)
	}
	if len(words) == 1 {
		words = append(words, "")
	}
	return strings.Join(words, "^")
}

// deeds runs a line, and lists the commands that it ran and the files that it made.
func deeds(t *testing.T, program, programs, line string) (done []string) {
	folder := t.TempDir()
	log := filepath.Join(filepath.Dir(folder), filepath.Base(folder)+".log")
	cmd := exec.CommandContext(t.Context(), program, "-c", line)
	cmd.Dir, cmd.Env = folder, []string{"PATH=" + programs, "RAN=" + log}
	_, _ = cmd.CombinedOutput() // many lines fail, which is as good a case
	ran, _ := os.ReadFile(log)  // absent if nothing ran
	done = strings.FieldsFunc(string(ran), func(r rune) bool { return r == '~' })
	files, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		done = append(done, ">"+file.Name())
	}
	return done
}
