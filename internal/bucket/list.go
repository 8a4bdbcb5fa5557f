package bucket

import (
	"context"
	"errors"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance"
)

// List yields what is under dir in key order, asking for each page when it is reached. A missing
// prefix yields nothing; a missing bucket is an error.
//
// A directory bucket (S3 Express) lists in no order. There, only a table's _versions is read in full and sorted,
// since its first manifest is taken for the latest. Any other folder may be huge, and is sorted a page at a time.
func (s *Store) List(ctx context.Context, dir string, recursive bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		o, err := s.resolve(ctx, dir)
		if err != nil {
			yield(lance.FileInfo{}, err)
			return
		}
		q := listQuery{pageSize: s.pageSize}
		if o.key != "" {
			q.prefix = o.key + "/"
		}
		if !recursive {
			q.delimiter = "/"
		}
		unordered, ok := o.driver.(unorderedDriver)
		inFull := ok && unordered.listsInNoOrder() && path.Base(o.key) == "_versions"
		var entries []entry
		for more := true; more; more = q.token != "" {
			var page []entry
			if page, q.token, err = s.listPage(ctx, o, q); err != nil {
				yield(lance.FileInfo{}, err)
				return
			}
			if entries = append(entries, page...); inFull && q.token != "" {
				continue
			}
			slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
			for _, e := range entries {
				if info, ok := o.describe(e, q.prefix); ok && !yield(info, nil) {
					return
				}
			}
			entries = entries[:0]
		}
	}
}

func (s *Store) listPage(ctx context.Context, o *object, q listQuery) (page []entry, next string, err error) {
	err = s.retry(ctx, o, new(retryBudget), func() (err error) {
		page, next, err = o.driver.list(ctx, q)
		return err
	})
	if errors.Is(err, errNoSuchObject) {
		err = &publicError{kind: lance.ErrNotFound, message: o.provider.name + " has no such bucket"}
	}
	return page, next, err
}

// describe leaves out the empty objects with which consoles mark folders.
func (o *object) describe(e entry, prefix string) (lance.FileInfo, bool) {
	key, folder := strings.CutSuffix(e.key, "/")
	switch {
	case e.isPrefix && e.key != prefix && e.key != prefix+"/":
		return lance.FileInfo{Location: o.root + "/" + key, IsDir: true}, true
	case folder:
		return lance.FileInfo{}, false
	}
	return e.fileInfo(o.root + "/" + key), true
}
