package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/toolbus/toolbus/internal/sandbox/hidden"
)

// The versions of Landlock that brought what we use.
const (
	abiRefer       = 2
	abiTruncate    = 3
	abiScopes      = 6
	abiUnixSockets = 9
)

const (
	readRights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	// fileRights are the only ones that a rule on a file may carry.
	fileRights = readRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	deviceMaking = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// devices are those that commands may use. A disk would show hidden files, and a terminal may be the approver's.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

// Probe says which sandbox commands get, or why there is none.
func Probe() (string, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return "", fmt.Errorf("this kernel offers no Landlock (%w)", err)
	}
	if _, err := os.Stat(self); err != nil {
		return "", fmt.Errorf("the sandbox needs /proc: %w", err)
	}
	if abi < abiTruncate {
		return fmt.Sprintf("Landlock v%d, which cannot stop a command from emptying a file", abi), nil
	}
	return fmt.Sprintf("Landlock v%d", abi), nil
}

// ruleset is built from descriptors, not by go-landlock's path rules, because those follow links.
type ruleset struct {
	file    *os.File
	handled uint64
	hidden  *hidden.Set
}

func newRuleset(rules Rules) (*os.File, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return nil, err
	}
	attr := ll.RulesetAttr{HandledAccessFS: unix.LANDLOCK_ACCESS_FS_REFER - 1} // These are all the rights of Landlock v1.
	if abi >= abiRefer {
		attr.HandledAccessFS |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= abiTruncate {
		attr.HandledAccessFS |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiUnixSockets {
		attr.HandledAccessFS |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, err
	}
	r := ruleset{file: os.NewFile(uintptr(fd), "landlock"), handled: attr.HandledAccessFS, hidden: rules.Hidden}
	if err := r.fill(rules.Writable); err != nil {
		r.file.Close()
		return nil, err
	}
	return r.file, nil
}

func (r ruleset) fill(writable []string) error {
	// Listing is allowed everywhere. Otherwise no folder above a hidden one could be listed.
	err := errors.Join(r.allow("/", unix.LANDLOCK_ACCESS_FS_READ_DIR), r.allowEntries("/", readRights))
	for _, device := range devices {
		err = errors.Join(err, r.allow(device, fileRights))
	}
	for _, path := range writable {
		err = errors.Join(err, r.allowExceptHidden(path, r.handled&^deviceMaking))
	}
	return err
}

// allowExceptHidden allows a path and everything below it, except what is hidden.
func (r ruleset) allowExceptHidden(path string, rights uint64) error {
	if r.hidden.Covers(path) {
		return nil
	}
	if _, frozen := r.hidden.Below(path); frozen {
		return r.allowEntries(path, rights)
	}
	return r.allow(path, rights)
}

func (r ruleset) allowEntries(dir string, rights uint64) error {
	entries, _ := os.ReadDir(dir) // what cannot be listed is not allowed
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); path != "/dev" && entry.Type()&os.ModeSymlink == 0 {
			if err := r.allowExceptHidden(path, rights); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r ruleset) allow(path string, rights uint64) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOSYS) {
		return fmt.Errorf("open %s: %w", path, err)
	}
	if err != nil {
		return nil // The path is gone, is a link or is closed to the daemon too, so it gets no rule.
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	info, err := file.Stat()
	if err != nil || r.hidden.Is(info) { // a rule on a hard link would hold for the file's other names too
		return nil
	}
	if !info.IsDir() {
		rights &= fileRights
	}
	rule := ll.PathBeneathAttr{AllowedAccess: rights & r.handled, ParentFd: fd}
	// EBADFD is for the kernel's own file systems, which Landlock does not restrict.
	if err := ll.LandlockAddPathBeneathRule(int(r.file.Fd()), &rule, 0); err != nil && !errors.Is(err, unix.EBADFD) {
		return fmt.Errorf("allow %s: %w", path, err)
	}
	return nil
}
