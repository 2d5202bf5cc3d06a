//go:build !unix

package tree

import (
	"io/fs"
	"os"
)

func copyOwner(*os.File, fs.FileInfo) {}
