//go:build !unix

package tree

import (
	"io/fs"
	"os"
)

func copyOwner(*os.File, fs.FileInfo) (ownerKept, groupKept bool) { return true, true }

func linkCount(fs.FileInfo) int { return 1 }
