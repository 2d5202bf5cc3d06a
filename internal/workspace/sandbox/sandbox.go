// Package sandbox confines commands with Landlock, where the kernel has it.
//
// Landlock can only allow, and what it allows on a folder holds for everything below. So a folder that holds a
// hidden file is not allowed itself: each of its other entries is. Such a folder is "frozen": what is in it stays
// usable, but nothing can be added to it, renamed in it or removed from it.
package sandbox

import (
	"os"
	"path/filepath"

	"github.com/toolbus/toolbus/internal/workspace/hidden"
)

// Rules say what a command may reach. It may read everything but devices and hidden files.
type Rules struct {
	// Writable are absolute paths free of links. One that is missing, or has become a link, is passed over.
	Writable []string
	// Hidden can be neither read nor changed, even inside a writable folder.
	Hidden *hidden.Set
}

// Scratch lists the temp folders, and the caches without which common build tools fail.
func Scratch() []string {
	dirs := []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm", os.Getenv("GOCACHE"), os.Getenv("GOMODCACHE")}
	if cache, err := os.UserCacheDir(); err == nil {
		_ = os.Mkdir(cache, 0o700) // a command could not make it, and only loses its cache if we cannot either
		dirs = append(dirs, cache)
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, dir := range []string{"go/pkg", ".npm", ".cargo/registry", ".cargo/git"} {
			dirs = append(dirs, filepath.Join(home, dir))
		}
	}
	for _, gopath := range filepath.SplitList(os.Getenv("GOPATH")) {
		dirs = append(dirs, filepath.Join(gopath, "pkg"))
	}
	var resolved []string
	for _, dir := range dirs {
		if filepath.IsAbs(dir) {
			target, _ := hidden.Follow(dir)
			resolved = append(resolved, target)
		}
	}
	return resolved
}
