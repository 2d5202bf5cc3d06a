package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	const dir = "../../../schemas"
	files, err := generate(dir)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || !bytes.Equal(bytes.ReplaceAll(got, []byte("\r\n"), []byte("\n")), want) {
			t.Errorf("schemas/%s is out of date: run make generate", name)
		}
	}
	if gone, err := leftovers(dir, files); err != nil || len(gone) > 0 {
		t.Errorf("no type stands behind %v (%v): run make generate", gone, err)
	}
}
