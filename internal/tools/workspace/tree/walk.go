package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Entry is something that Walk found. It is valid only during the visit.
type Entry struct {
	Path
	// Inside is the path relative to where the walk began.
	Inside string
	Type   fs.FileMode

	dir *os.Root
}

// Open opens the entry, if it is a regular file, for reading.
func (e Entry) Open() (*os.File, fs.FileInfo, error) { return e.openFile(e.dir, path.Base(e.Real)) }

// Walk visits everything below the folder at the path, in order of name, or just the file there. It follows no
// links, and passes over hidden files as if they were not there. The visitor may return fs.SkipDir for a folder,
// or fs.SkipAll. Walk returns the number of files and folders that it could not read.
func (p Path) Walk(ctx context.Context, visit func(Entry) error) (unreadable int, err error) {
	w := walker{visit: visit}
	if p.IsFile() {
		err = w.file(p)
	} else {
		var dir *os.Root
		if dir, err = p.openFolder(p.Real, false); err != nil {
			return 0, err
		}
		err = w.folder(ctx, dir, Entry{Path: p})
	}
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return w.unreadable, err
}

type walker struct {
	visit      func(Entry) error
	unreadable int
}

func (w *walker) file(p Path) error {
	dir, err := p.openFolder(path.Dir(p.Real), false)
	if err != nil {
		return err
	}
	defer dir.Close()
	return w.visit(Entry{Path: p, Inside: path.Base(p.Name), dir: dir})
}

// folder visits the entries of dir, and then closes it.
func (w *walker) folder(ctx context.Context, dir *os.Root, parent Entry) error {
	defer dir.Close()
	names, err := sortedNames(dir)
	if err != nil {
		w.unreadable++
	}
	for _, name := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		entry := parent
		entry.Name, entry.Real = path.Join(parent.Name, name), path.Join(parent.Real, name)
		entry.Inside, entry.dir = path.Join(parent.Inside, name), dir
		info, err := dir.Lstat(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			w.unreadable++
		}
		if err != nil || strings.HasPrefix(name, draftPrefix) || entry.hidden.Is(info) || entry.isHiddenPath(entry.Real) {
			continue
		}
		entry.Type = info.Mode().Type()
		if err = w.visit(entry); err == nil && info.IsDir() {
			err = w.descend(ctx, entry)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

func (w *walker) descend(ctx context.Context, entry Entry) error {
	child, err := entry.openChild(entry.dir, path.Base(entry.Real))
	if err != nil {
		w.unreadable++
		return fs.SkipDir
	}
	return w.folder(ctx, child, entry)
}

func sortedNames(dir *os.Root) ([]string, error) {
	folder, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}
