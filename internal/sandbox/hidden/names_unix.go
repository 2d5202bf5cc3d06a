//go:build unix

package hidden

import (
	"io/fs"
	"syscall"
)

func mayHaveOtherNames(info fs.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return !known || stat.Nlink > 1
}
