//go:build unix

package broker

import "golang.org/x/sys/unix"

const errAddressInUse = unix.EADDRINUSE

func diskFree(dir string) (int64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return int64(disk.Bavail * uint64(disk.Bsize)), err
}
