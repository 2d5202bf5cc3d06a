package hidden

import (
	"os"
	"path/filepath"
	"strings"
)

// MaxLinks is how many links one path may pass through, as on Linux.
const MaxLinks = 40

// Follow resolves an absolute path, and lists the links that it passed through. Unlike filepath.EvalSymlinks, it
// also says where a file that does not exist yet would be.
func Follow(path string) (target string, links []string) {
	target, rest := splitRoot(path)
	for len(rest) > 0 {
		next := filepath.Join(target, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(next)
		if err != nil || len(links) == MaxLinks {
			target = next
			continue
		}
		links = append(links, next)
		root, parts := splitRoot(link)
		if filepath.IsAbs(link) {
			target = root
		}
		rest = append(parts, rest...)
	}
	return target, links
}

func splitRoot(path string) (root string, parts []string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(path[len(volume):]), "/")
}
