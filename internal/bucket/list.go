package bucket

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"gocloud.dev/blob"

	"github.com/lanceql/lanceql/lance"
)

// List yields what is under dir in key order, asking for each page when it is reached. A missing
// prefix yields nothing; a missing bucket is an error.
func (s *Store) List(ctx context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		o, err := s.resolve(ctx, dir)
		if err != nil {
			yield(lance.FileInfo{}, err)
			return
		}
		var options blob.ListOptions
		if o.key != "" {
			options.Prefix = o.key + "/"
		}
		if !recursive {
			options.Delimiter = "/"
		}
		for token := blob.FirstPageToken; len(token) > 0; {
			var page []*blob.ListObject
			if page, token, err = s.listPage(ctx, o, &options, token); err != nil {
				yield(lance.FileInfo{}, err)
				return
			}
			for _, entry := range page {
				if info, ok := o.describe(entry, options.Prefix); ok && !yield(info, nil) {
					return
				}
			}
		}
	}
}

func (s *Store) listPage(ctx context.Context, o *object, options *blob.ListOptions, token []byte) (page []*blob.ListObject, next []byte, err error) {
	err = s.retry(ctx, o, new(patience), func(ctx context.Context, x *exchange) (err error) {
		page, next, err = o.ListPage(ctx, token, s.pageSize, options)
		if err == nil && (x.broken != nil || x.received == 0) {
			// The SDKs take a reply with no body for an empty folder.
			return io.ErrUnexpectedEOF
		}
		return err
	})
	if errors.Is(err, lance.ErrNotFound) {
		err = &failure{kind: lance.ErrNotFound, message: o.provider.name + " has no such bucket"}
	}
	return page, next, err
}

// describe leaves out the empty objects with which consoles mark folders.
func (o *object) describe(entry *blob.ListObject, prefix string) (lance.FileInfo, bool) {
	key, folder := strings.CutSuffix(entry.Key, "/")
	switch {
	case entry.IsDir && entry.Key != prefix && entry.Key != prefix+"/":
		return lance.FileInfo{Location: o.root + "/" + key, IsDir: true}, true
	case folder:
		return lance.FileInfo{}, false
	}
	return fileInfo(o.root+"/"+key, entry.Size, entry.ModTime, o.listTag(entry)), true
}
