//go:build !unix

package hidden

import "io/fs"

func mayHaveOtherNames(fs.FileInfo) bool { return true }
