// Package bucket reads s3://, gs://, az://, abfss:// and hf:// locations. It is the [lance.Store] for everything
// that is not a local file.
//
// The makers' libraries find credentials, and sign for S3. The few requests that follow are made here,
// by a driver for each store (see driver.go), so that retries, time limits and errors are the same for all.
package bucket

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/lance"
)

// Store reaches any bucket that its credentials allow. It is safe for concurrent use.
type Store struct {
	given  map[string]string
	getenv func(string) string
	// slots bounds the requests that await an answer. A body being read holds none, or slow
	// downloads would starve the queries.
	slots    chan struct{}
	pageSize int
	client   func() (*client, error)
	buckets  *cache.Cache[string, driver]
}

var _ lance.Store = (*Store)(nil)

// New checks the options' form and does nothing else: the environment and credentials are first
// read when a bucket is, so a server of local tables never depends on them.
func New(o Options) (*Store, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	given, warnings, err := parseOptions(o.StorageOptions)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		slog.Warn(warning)
	}
	if o.StoreConcurrency == 0 {
		o.StoreConcurrency = defaultConcurrency
	}
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	s := &Store{
		given:    given,
		getenv:   o.Getenv,
		slots:    make(chan struct{}, o.StoreConcurrency),
		pageSize: 1000,
		buckets:  cache.New(cache.Options[string, driver]{Capacity: maxOpenBuckets}),
	}
	s.client = sync.OnceValues(func() (*client, error) { return newClient(s.settings(), o) })
	return s, nil
}

// Close drops the idle connections.
func (s *Store) Close() error {
	if c, err := s.client(); err == nil {
		c.transport.CloseIdleConnections()
	}
	return nil
}

func (s *Store) settings() *settings { return &settings{given: s.given, getenv: s.getenv} }

// object is a location, resolved.
type object struct {
	driver   driver
	provider *provider
	client   *client
	root     string // "s3://bucket"
	key      string
}

const maxOpenBuckets = 10_000

func (s *Store) resolve(ctx context.Context, location string) (*object, error) {
	p, root, key, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(key) {
		return nil, invalid("an object's name must be UTF-8")
	}
	if hasParentSegment(key) {
		return nil, &publicError{kind: lance.ErrNotFound, message: `an object whose name has a ".." segment is never read`}
	}
	c, err := s.client()
	if err != nil {
		return nil, err
	}
	_, name, _ := strings.Cut(root, "://")
	opened, err := s.buckets.LoadDetached(ctx, root, func() (driver, error) {
		// Credentials keep this context to refresh themselves, long after the first request.
		opened, err := p.open(context.Background(), name, s.settings(), c)
		if _, public := errors.AsType[*publicError](err); err != nil && !public {
			return nil, p.noCredentials()
		}
		return opened, err
	})
	if err != nil {
		return nil, err
	}
	return &object{driver: opened, provider: p, client: c, root: root, key: key}, nil
}

// Stat describes one object. A prefix is not an object, so it is not found.
func (s *Store) Stat(ctx context.Context, location string) (lance.FileInfo, error) {
	o, err := s.resolve(ctx, location)
	if err != nil {
		return lance.FileInfo{}, err
	}
	if o.key == "" {
		return lance.FileInfo{Location: location, IsDir: true}, nil
	}
	var found entry
	err = s.retry(ctx, o, new(retryBudget), func() (err error) {
		found, err = o.driver.stat(ctx, o.key)
		return err
	})
	if err != nil {
		return lance.FileInfo{}, err
	}
	return found.fileInfo(location), nil
}

// fileInfo evens out what a listing and a HEAD report differently, so that callers may compare them.
func (e entry) fileInfo(location string) lance.FileInfo {
	return lance.FileInfo{
		Location: location,
		Size:     e.size,
		Modified: e.modified.Truncate(time.Second).UTC(),
		ETag:     strings.Trim(e.version, `"`),
	}
}

// PresignOptions shapes the store's answer to a presigned URL.
type PresignOptions struct {
	// Lifetime is cut to the seven days that the stores allow. Temporary credentials may end it sooner.
	Lifetime time.Duration
	// ContentType and ContentDisposition, if set, replace the object's own headers.
	ContentType        string
	ContentDisposition string
}

const maxPresignLifetime = 7 * 24 * time.Hour

// Presign returns a URL at which the store itself answers GET for the whole object, with no
// request to any store but the Hub. The error wraps [lance.ErrUnsupported] if the location is local or the
// credentials cannot sign; the caller should then serve the bytes itself.
func (s *Store) Presign(ctx context.Context, location string, options PresignOptions) (string, error) {
	o, err := s.resolve(ctx, location)
	if err != nil {
		return "", err
	}
	options.Lifetime = min(max(options.Lifetime, time.Second), maxPresignLifetime)
	signed, err := o.driver.presign(ctx, o.key, options)
	switch {
	case err == nil:
		return signed, nil
	case errors.Is(err, errCannotSign):
		return "", &publicError{kind: lance.ErrUnsupported, message: "these " + o.provider.name + " credentials cannot sign URLs"}
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	return "", o.provider.noCredentials()
}

// responseOverrides are the query parameters with which S3 and Google Cloud Storage apply the options.
func (o PresignOptions) responseOverrides() url.Values {
	return queryOf("response-content-type", o.ContentType, "response-content-disposition", o.ContentDisposition)
}
