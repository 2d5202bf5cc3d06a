//go:build unix

package tree

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner does what it may: only root can give a file away, while anyone can choose among their own groups.
func copyOwner(file *os.File, from fs.FileInfo) {
	if stat, known := from.Sys().(*syscall.Stat_t); known && file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = file.Chown(-1, int(stat.Gid))
	}
}
