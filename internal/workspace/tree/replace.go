package tree

import (
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"strings"
)

// draftPrefix starts the name of a file that is still being written.
const draftPrefix = ".toolbus-draft-"

// Lock keeps other holders of the lock from changing the file between a read and a Replace.
func (p Path) Lock() (unlock func()) {
	// Folded, since two spellings may be one file.
	stripe := crc32.ChecksumIEEE([]byte(strings.ToLower(p.Real))) % uint32(len(p.tree.locks))
	p.tree.locks[stripe].Lock()
	return p.tree.locks[stripe].Unlock
}

// Replace gives the file new content, whole or not at all, even across a power cut. It makes missing folders, and
// keeps the mode and, where it may, the owner of a file that exists.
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
	if err = writeDraft(dir, draft, content, old); err == nil {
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

func writeDraft(dir *os.Root, name string, content []byte, old fs.FileInfo) error {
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
		copyOwner(file, old)
		err = file.Chmod(old.Mode().Perm())
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
