//go:build !linux && !darwin

package tree

import "os"

func copyAttributes(_, _ *os.File) error { return nil }
