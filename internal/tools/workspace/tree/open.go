package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// Open opens the regular file at the path for reading.
func (p Path) Open() (*os.File, fs.FileInfo, error) {
	dir, err := p.openFolder(path.Dir(p.Real), false)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	return p.openFile(dir, path.Base(p.Real))
}

// openFolder goes down from the root a folder at a time, making those that are missing if create is set.
func (p Path) openFolder(name string, create bool) (*os.Root, error) {
	dir, err := p.tree.root.OpenRoot(".")
	if err != nil || name == "." {
		return dir, err
	}
	for part := range strings.SplitSeq(name, "/") {
		child, err := p.openChild(dir, part)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = dir.Mkdir(part, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
				child, err = p.openChild(dir, part)
			}
		}
		dir.Close()
		if err != nil {
			return nil, err
		}
		dir = child
	}
	return dir, nil
}

// examine describes an entry of a folder, which must be neither a link nor hidden.
func (p Path) examine(dir *os.Root, name string) (fs.FileInfo, error) {
	info, err := dir.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, ErrMoved
	case p.hidden.Is(info):
		return nil, ErrHidden
	}
	return info, nil
}

// openChild and openFile check that what they opened is what they examined, since os.Root follows a link that
// stays inside it, and one could appear in between.
func (p Path) openChild(dir *os.Root, name string) (*os.Root, error) {
	examined, err := p.examine(dir, name)
	if err != nil {
		return nil, err
	}
	if !examined.IsDir() {
		return nil, ErrNotFolder
	}
	child, err := dir.OpenRoot(name + "/.") // the dot keeps a pipe that took the folder's place from blocking
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(examined, opened) {
		child.Close()
		return nil, ErrMoved
	}
	return child, nil
}

// openAttempts allows for a file that is being saved, which replaces it, just as it is opened.
const openAttempts = 8

func (p Path) openFile(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	for range openAttempts {
		examined, err := p.examine(dir, name)
		switch {
		case err != nil:
			return nil, nil, err
		case examined.IsDir():
			return nil, nil, ErrFolder
		case !examined.Mode().IsRegular():
			return nil, nil, ErrSpecial
		}
		file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, nil, err
		}
		if opened, err := file.Stat(); err == nil && os.SameFile(examined, opened) && opened.Mode().IsRegular() {
			return file, opened, nil
		}
		file.Close()
	}
	return nil, nil, ErrMoved
}
