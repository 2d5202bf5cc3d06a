package chaos

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolbus/toolbus/internal/test/harness/testenv"
)

func TestTheGuaranteesNameTestsThatExist(t *testing.T) {
	var sources strings.Builder
	must(0, filepath.WalkDir(testenv.Root(t), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			sources.Write(must(os.ReadFile(path)))
		}
		return nil
	}))
	named := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(string(must(os.ReadFile(testenv.Root(t, "docs", "guarantees.md")))), -1)
	if len(named) == 0 {
		t.Error("it names no test")
	}
	for _, name := range named {
		if !strings.Contains(sources.String(), "func "+name[1]+"(") {
			t.Errorf("there is no %s", name[1])
		}
	}
}
