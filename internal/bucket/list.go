package bucket

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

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
		q := listQuery{pageSize: s.pageSize}
		if o.key != "" {
			q.prefix = o.key + "/"
		}
		if !recursive {
			q.delimiter = "/"
		}
		for more := true; more; more = q.token != "" {
			var page []entry
			if page, q.token, err = s.listPage(ctx, o, q); err != nil {
				yield(lance.FileInfo{}, err)
				return
			}
			for _, e := range page {
				if info, ok := o.describe(e, q.prefix); ok && !yield(info, nil) {
					return
				}
			}
		}
	}
}

func (s *Store) listPage(ctx context.Context, o *object, q listQuery) (page []entry, next string, err error) {
	err = s.retry(ctx, o, new(retryBudget), func() (err error) {
		page, next, err = o.driver.list(ctx, q)
		return err
	})
	if errors.Is(err, lance.ErrNotFound) {
		err = &publicError{kind: lance.ErrNotFound, message: o.provider.name + " has no such bucket"}
	}
	slices.SortFunc(page, func(a, b entry) int { return strings.Compare(a.key, b.key) })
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
