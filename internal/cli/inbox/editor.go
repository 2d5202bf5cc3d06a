package inbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/toolbus/toolbus/internal/cli/batchfile"
	"github.com/toolbus/toolbus/internal/cli/terminal"
)

// newArguments gets them from the person's editor or, with none set, from a typed line. It is nil for no change.
func (in Inbox) newArguments(ctx context.Context, before json.RawMessage) (json.RawMessage, error) {
	editor := strings.TrimSpace(cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR")))
	draft := readable(before)
	for {
		if editor == "" {
			in.Screen.Print(terminal.Plain.Of("New arguments, as JSON on one line (Enter keeps them): "))
			line, err := in.readLine(ctx)
			if err != nil || line == "" {
				return nil, err
			}
			draft = []byte(line)
		} else if saved, err := in.runEditor(editor, draft); err == nil {
			draft = saved
		} else {
			in.Screen.Line(terminal.Red.Of("Nothing changed: %v", err))
			return nil, nil
		}
		after, err := batchfile.Object(draft)
		if err == nil {
			if unchanged, _ := batchfile.Object(readable(before)); bytes.Equal(after, unchanged) {
				return nil, nil
			}
			return after, nil
		}
		in.Screen.Line(terminal.Red.Of("%v", err))
		if editor != "" {
			in.Screen.Print(terminal.Plain.Of("Enter goes back to the editor, and n drops the edit: "))
			if line, err := in.readLine(ctx); err != nil || line != "" {
				return nil, err
			}
		}
	}
}

// readable is indented JSON in which every character shows, since an editor obeys right-to-left marks too.
func readable(arguments json.RawMessage) []byte {
	var indented bytes.Buffer
	if json.Indent(&indented, arguments, "", "  ") != nil {
		return arguments
	}
	return []byte(strings.Join(terminal.VisibleLines(indented.String()), "\n") + "\n")
}

func (in Inbox) runEditor(editor string, text []byte) ([]byte, error) {
	words := []string{editor}
	if _, err := exec.LookPath(editor); err != nil {
		if words, err = shell.Fields(editor, nil); err != nil || len(words) == 0 {
			return nil, errors.New("VISUAL or EDITOR is not a command")
		}
	}
	dir, err := os.MkdirTemp("", "toolbus-edit-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "arguments.json")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	}
	command := exec.Command(words[0], append(words[1:], path)...)
	command.Stdin, command.Stdout, command.Stderr = in.Keyboard.File(), os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return nil, fmt.Errorf("%s: %w", words[0], err)
	}
	return os.ReadFile(path)
}
