// Package starter holds the config file that "toolbus init" writes.
package starter

import (
	_ "embed" // for the file
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Config is a commented config file. A line that starts with "# " is a setting to switch on, and one with "## " is prose.
//
//go:embed toolbus.yaml
var Config string

// Write saves Config as a new file, which only its owner may read, since it may come to hold secrets.
func Write(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf(`%s exists, and is left as it is: name another file, or print the starter with "toolbus init -"`, path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(Config)
	return errors.Join(err, file.Close())
}
