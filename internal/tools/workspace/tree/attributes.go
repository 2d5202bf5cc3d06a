//go:build linux || darwin

package tree

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// posixACL is where Linux keeps a file's access control list.
const posixACL = "system.posix_acl_access"

// systemAttributes are not copied. They vouch for the old content or give it privileges, or only the system sets them.
var systemAttributes = []string{
	"security.capability", "security.ima", "security.evm", "com.apple.provenance", "com.apple.macl", "com.apple.rootless",
}

// copyAttributes gives one file the extended attributes of another.
func copyAttributes(to, from *os.File) error {
	wanted, err := readAttributes(int(from.Fd()))
	if err != nil {
		return err
	}
	fd := int(to.Fd())
	present, err := readAttributes(fd)
	if err != nil {
		return err
	}
	// A new file inherits its folder's default ACL, which may let in people whom the old file kept out.
	if _, inherited := present[posixACL]; inherited && wanted[posixACL] == "" {
		if err := unix.Fremovexattr(fd, posixACL); err != nil {
			return err
		}
	}
	for name, value := range wanted {
		if current, has := present[name]; has && current == value { // even setting the same SELinux label takes a permission
			continue
		}
		if err := unix.Fsetxattr(fd, name, []byte(value), 0); err != nil {
			return err
		}
	}
	return nil
}

func readAttributes(fd int) (map[string]string, error) {
	names, err := readSized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	attributes := map[string]string{}
	for name := range strings.SplitSeq(names, "\x00") {
		if name == "" || slices.Contains(systemAttributes, name) {
			continue
		}
		if attributes[name], err = readSized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) }); err != nil {
			return nil, err
		}
	}
	return attributes, nil
}

// readSized makes a system call that, given no buffer, says how large a one it needs.
func readSized(call func(buffer []byte) (int, error)) (string, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return "", err
	}
	buffer := make([]byte, size)
	if size, err = call(buffer); err != nil {
		return "", err
	}
	return string(buffer[:size]), nil
}
