package tree

import (
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// draftPrefix starts the name of a file that is still being written.
const draftPrefix = ".toolbus-draft-"

// Lock keeps other holders of the lock from changing the file between a read and a Replace.
func (p Path) Lock() (unlock func()) {
	// The path is lower-cased because, on some file systems, two spellings name one file.
	stripe := crc32.ChecksumIEEE([]byte(strings.ToLower(p.Real))) % uint32(len(p.tree.locks))
	p.tree.locks[stripe].Lock()
	return p.tree.locks[stripe].Unlock
}

// Replace gives the file new content, whole or not at all, even across a power cut. It makes missing folders, and
// keeps the mode, the extended attributes and, where it may, the owner of a file that exists.
func (p Path) Replace(content []byte) error {
	dir, err := p.openFolder(path.Dir(p.Real), true)
	if err != nil {
		return err
	}
	defer dir.Close()

	name := path.Base(p.Real)
	old, err := p.examine(dir, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.IsDir():
		return ErrFolder
	case !old.Mode().IsRegular():
		return ErrSpecial
	case old.Mode().Perm()&0o222 == 0: // a rename would not notice
		return ErrReadOnly
	}

	draft := draftPrefix + rand.Text()
	if err = p.writeDraft(dir, draft, content, old); err == nil {
		err = dir.Rename(draft, name)
	}
	if err != nil {
		_ = dir.Remove(draft)
		return err
	}
	if folder, err := dir.Open("."); err == nil {
		_ = folder.Sync() // not every system can sync a folder, and the file is in place regardless
		folder.Close()
	}
	return nil
}

func (p Path) writeDraft(dir *os.Root, name string, content []byte, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // until it has the old file's owner and mode
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil && old != nil {
		err = p.copyAccess(dir, file)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// copyAccess gives a draft the owner, group, mode and extended attributes of the file that it will replace. It fails if
// the draft would be open to more people than that file.
func (p Path) copyAccess(dir *os.Root, draft *os.File) error {
	name := path.Base(p.Real)
	old, info, err := p.openFile(dir, name)
	if err != nil {
		return err
	}
	defer old.Close()

	ownerKept, groupKept := copyOwner(draft, info)
	if !ownerKept {
		// A rename needs only the folder, so it would take over a file that its owner does not let us write.
		writable, err := dir.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		writable.Close()
	}
	mode := info.Mode().Perm()
	if groupHasOwnRights := mode>>3&0o7 != mode&0o7; !groupKept && groupHasOwnRights {
		return ErrAccessNotKept
	}
	if err := copyAttributes(draft, old); errors.Is(err, fs.ErrPermission) {
		return ErrAccessNotKept
	} else if err != nil {
		return err
	}
	return draft.Chmod(mode)
}
