package catalog

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// LanceDB puts the first of these files in a table's folder when it declares the table, and leaves it there. It writes the
// second to deregister a table of a database that has no manifest.
const (
	reservedMarker     = ".lance-reserved"
	deregisteredMarker = ".lance-deregistered"
)

// folders looks at directories in the way that is cheapest for their store.
type folders interface {
	read(ctx context.Context, location string) (folderContent, error)
	isTable(ctx context.Context, location string) (bool, error)
}

// localFolders bypasses lance.Store, whose listing would stat every file of a folder of pictures.
type localFolders struct{}

func (localFolders) read(ctx context.Context, location string) (folderContent, error) {
	if err := ctx.Err(); err != nil {
		return folderContent{}, err
	}
	if isDir(join(location, versionsFolder)) {
		return folderContent{
			identity: location, subfolders: []string{versionsFolder}, deregistered: exists(join(location, deregisteredMarker)),
			reserved: looksGenerated(location) && !strings.Contains(path.Base(location), "$") && exists(join(location, reservedMarker)),
		}, nil
	}
	entries, err := os.ReadDir(location)
	switch {
	case errors.Is(err, fs.ErrNotExist): // a database that is being replaced is empty meanwhile
	case errors.Is(err, fs.ErrPermission):
		return folderContent{}, errcode.New(errcode.Forbidden, "the server may not read its folder of tables")
	case err != nil:
		return folderContent{}, errcode.New(errcode.Unavailable, "the server cannot read its folder of tables: %w", errors.Unwrap(err))
	}
	paths := spellings(location)
	content := folderContent{identity: paths[len(paths)-1]}
	for _, e := range entries {
		content.noteMarker(e.Name())
		if e.IsDir() || (e.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 && isDir(join(location, e.Name()))) {
			content.subfolders = append(content.subfolders, e.Name())
		}
	}
	return content, nil
}

func (l localFolders) isTable(ctx context.Context, location string) (bool, error) {
	if isDir(join(location, versionsFolder)) {
		return true, nil
	}
	if !hasTableSuffix(location) || !isDir(location) {
		return false, nil
	}
	content, _ := l.read(ctx, location) // opening an unreadable table gives the better error
	return content.isTable(location), nil
}

func isDir(location string) bool {
	info, err := os.Stat(location)
	return err == nil && info.IsDir()
}

func exists(location string) bool {
	_, err := os.Lstat(location)
	return err == nil
}

// maxStrayObjects ends the listing of a prefix that holds files and not tables, after about five pages.
const maxStrayObjects = 5_000

type bucketFolders struct{ store lance.Store }

func (b bucketFolders) read(ctx context.Context, location string) (folderContent, error) {
	content := folderContent{identity: location}
	objects := 0
	for info, err := range b.store.List(ctx, location, false) {
		if err != nil {
			return folderContent{}, err
		}
		content.noteMarker(path.Base(info.Location))
		if info.IsDir {
			content.subfolders = append(content.subfolders, path.Base(info.Location))
		} else if objects++; objects > maxStrayObjects {
			content.truncated = true
			break
		}
	}
	return content, nil
}

func (b bucketFolders) isTable(ctx context.Context, location string) (bool, error) {
	if !hasTableSuffix(location) {
		location = join(location, versionsFolder)
	}
	for _, err := range b.store.List(ctx, location, false) {
		return err == nil, err
	}
	return false, nil
}
