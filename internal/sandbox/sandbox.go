// Package sandbox confines commands with Landlock, where the kernel has it.
//
// Landlock can only allow, and what it allows on a folder holds for everything below. So a folder that holds a
// hidden file is not allowed itself: each of its other entries is. Such a folder is "frozen": what is in it stays
// usable, but nothing can be added to it, renamed in it or removed from it.
package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolbus/toolbus/internal/sandbox/hidden"
)

// Rules say what a command may reach. It may read everything but devices and hidden files.
type Rules struct {
	// Writable are absolute paths free of links. One that is missing, or has become a link, is passed over.
	Writable []string
	// Hidden can be neither read nor changed, even inside a writable folder.
	Hidden *hidden.Set
}

// Scratch lists the temp folders, and the caches without which common build tools fail. A command could not make a
// missing cache, so Scratch makes those that the project in the workspace will want, if it can.
func Scratch(workspace string) []string {
	dirs := []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"}
	home, _ := os.UserHomeDir() // with none, these paths are relative, and passed over
	userCache, _ := os.UserCacheDir()
	gopath, _, _ := strings.Cut(cmp.Or(os.Getenv("GOPATH"), filepath.Join(home, "go")), string(filepath.ListSeparator))
	cargo := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo"))
	for marker, caches := range map[string][]string{
		".":            {userCache},
		"go.mod":       {filepath.Join(gopath, "pkg"), os.Getenv("GOCACHE"), os.Getenv("GOMODCACHE")},
		"package.json": {filepath.Join(home, ".npm")},
		"Cargo.toml":   {filepath.Join(cargo, "registry"), filepath.Join(cargo, "git")},
	} {
		_, err := os.Stat(filepath.Join(workspace, marker))
		for _, cache := range caches {
			if err == nil && filepath.IsAbs(cache) {
				_ = os.MkdirAll(cache, 0o700)
			}
		}
		dirs = append(dirs, caches...)
	}

	var resolved []string
	for _, dir := range dirs {
		if filepath.IsAbs(dir) {
			target, _ := hidden.Follow(dir)
			resolved = append(resolved, target)
		}
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}
