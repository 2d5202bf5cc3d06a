//go:build unix

package tree

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner copies the owner and group as far as it is allowed to. Only root can change a file's owner, but anyone can
// choose one of their own groups.
func copyOwner(file *os.File, from fs.FileInfo) (ownerKept, groupKept bool) {
	want, known := from.Sys().(*syscall.Stat_t)
	if !known || file.Chown(int(want.Uid), int(want.Gid)) == nil {
		return true, true
	}
	_ = file.Chown(-1, int(want.Gid))
	// Some file systems refuse every change of owner, and give all files the same one.
	info, err := file.Stat()
	if err != nil {
		return false, false
	}
	got, known := info.Sys().(*syscall.Stat_t)
	return known && got.Uid == want.Uid, known && got.Gid == want.Gid
}

func linkCount(info fs.FileInfo) int {
	if stat, known := info.Sys().(*syscall.Stat_t); known {
		return int(stat.Nlink)
	}
	return 1
}
