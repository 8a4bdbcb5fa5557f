package catalog

import (
	"context"
	"time"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// OpenPlace finds the value at a place in the table called name. If the table or the file is known not to be
// there, the error is errcode.Gone.
func (c *Catalog) OpenPlace(ctx context.Context, name string, place lance.Place) (*lance.Placed, error) {
	found, err := c.resolve(ctx, name)
	if errcode.Of(err) == errcode.NotFound {
		return nil, lance.ErrGone
	}
	if err != nil {
		return nil, err
	}
	return c.reader.OpenPlace(ctx, found.location, place)
}

func newSeenFiles() *cache.Cache[string, time.Time] {
	return cache.New(cache.Options[string, time.Time]{
		Capacity: 4096, MaxIdle: time.Minute,
		Stale: func(seen time.Time) bool { return time.Since(seen) >= freshness },
	})
}

// CheckFile is errcode.Gone if a table's file no longer exists. A look at a bucket is reused for a second.
func (c *Catalog) CheckFile(ctx context.Context, location string) (err error) {
	look := func() (time.Time, error) {
		_, err := c.reader.Store().Stat(ctx, location)
		return time.Now(), err
	}
	if lance.IsRemote(location) {
		_, err = c.seenFiles.Load(ctx, location, look)
	} else {
		_, err = look()
	}
	if err != nil && errcode.Of(err) == errcode.NotFound {
		return lance.ErrGone
	}
	return err
}
