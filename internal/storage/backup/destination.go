package backup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/toolbus/toolbus/catalog"
	"github.com/toolbus/toolbus/internal/storage/store"
)

// checkDestination refuses a path in the workspace, where an agent could read the key out of the backup. The data
// folder is out of every tool's reach, even if it lies inside.
func checkDestination(ctx context.Context, source *store.Store, path, dataDir string) error {
	folders, err := catalog.WorkspaceFolders(ctx, source)
	if err != nil {
		return fmt.Errorf("find the workspace: %w", err)
	}
	dir, _ := filepath.Split(path)
	dir += "."
	for _, folder := range folders {
		if inside(dir, folder) && !inside(dir, dataDir) {
			return fmt.Errorf("%s is in the workspace %s, where an agent could read the key that a backup holds: name a file outside it", path, folder)
		}
	}
	return nil
}

// inside reports whether dir is the folder or lies below it. It climbs by ".." and compares files instead of names, so
// that neither a link nor a difference in case can mislead it.
func inside(dir, folder string) bool {
	outer, err := os.Stat(folder)
	if err != nil {
		return false
	}
	var below os.FileInfo
	for ; ; dir += "/.." {
		info, err := os.Stat(dir)
		switch {
		case err != nil || below != nil && os.SameFile(info, below):
			return false
		case os.SameFile(info, outer):
			return true
		}
		below = info
	}
}
