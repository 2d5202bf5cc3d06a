package catalog

import (
	"context"
	"errors"

	"github.com/toolbus/toolbus/internal/storage/store"
)

// FirstPlace is the place to which a source's calls and grants belong if they name none. It is empty if they are bound to none.
func (c *Catalog) FirstPlace(source string) string {
	if s := c.view.Load().byID[source]; s != nil && len(s.current.tools) > 0 {
		return s.current.tools[0].FirstPlace
	}
	return ""
}

// WorkspaceFolders lists the folders in which the workspace is served, or was when it was last. It only reads the store,
// so it needs no daemon and disturbs none.
func WorkspaceFolders(ctx context.Context, s *store.Store) ([]string, error) {
	stored, err := store.ReadKey[entry](ctx, s, bucketName, sourceKey(workspaceSource))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var folders []string
	for _, digest := range stored.Source.definitions() {
		piece, err := store.ReadKey[entry](ctx, s, bucketName, piecePrefix+digest)
		if err != nil {
			return nil, err
		}
		if piece.Manifest != nil && piece.Manifest.Source.Place != "" {
			folders = append(folders, piece.Manifest.Source.Place)
		}
	}
	return folders, nil
}
