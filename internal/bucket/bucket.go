// Package bucket reads s3://, gs:// and az:// locations. It is the [lance.Store] for everything
// that is not a local file.
//
// The three SDKs disagree about retries and errors, and gocloud.dev reports some refusals and
// failed look-ups as "not found". So their retries are off, and this package judges each attempt
// by the HTTP exchange itself (see exchange.go).
package bucket

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"gocloud.dev/blob"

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
	buckets  *cache.Cache[string, *cloud]
}

var _ lance.Store = (*Store)(nil)

// New checks the options' form and does nothing else: the environment and credentials are first
// read when a bucket is, so a server of local tables never depends on them.
func New(o Options) (*Store, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	given, err := parseOptions(o.StorageOptions)
	if err != nil {
		return nil, err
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
		buckets:  cache.New(cache.Options[string, *cloud]{Capacity: maxOpenBuckets}),
	}
	s.client = sync.OnceValues(func() (*client, error) { return newClient(s.settings(), o.StoreConcurrency) })
	return s, nil
}

// Close drops the idle connections.
func (s *Store) Close() error {
	if c, err := s.client(); err == nil {
		c.plain.CloseIdleConnections()
	}
	return nil
}

func (s *Store) settings() *settings { return &settings{given: s.given, getenv: s.getenv} }

// A cloud is one bucket of one provider.
type cloud struct {
	*blob.Bucket
	// statTag and listTag give an object's identity, the same from both.
	statTag func(*blob.Attributes) string
	listTag func(*blob.ListObject) string
	// presign is nil where the credentials cannot sign.
	presign func(ctx context.Context, key string, o PresignOptions) (string, error)
	// relocate, if set, learns from a refusal where the bucket really is, and reports whether to try again.
	relocate func(*exchange) bool
}

type provider struct {
	name string
	// credentials tells an operator what to set.
	credentials string
	open        func(ctx context.Context, bucket string, s *settings, c *client) (*cloud, error)
}

var (
	amazon    = &provider{"S3", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", openS3}
	google    = &provider{"Google Cloud Storage", "GOOGLE_SERVICE_ACCOUNT or GOOGLE_APPLICATION_CREDENTIALS", openGCS}
	microsoft = &provider{"Azure Blob Storage", "AZURE_STORAGE_ACCOUNT_KEY, a SAS token or a service principal", openAzure}

	// s3+ddb differs from s3 only in how writers commit.
	providers = map[string]*provider{"s3": amazon, "s3+ddb": amazon, "gs": google, "az": microsoft}
)

// object is a location, resolved.
type object struct {
	*cloud
	provider *provider
	client   *client
	root     string // "s3://bucket"
	key      string
}

const maxOpenBuckets = 10_000

func (s *Store) resolve(ctx context.Context, location string) (*object, error) {
	scheme, rest, _ := strings.Cut(location, "://")
	p := providers[scheme]
	if p == nil {
		return nil, &failure{kind: lance.ErrUnsupported, message: "only s3://, gs:// and az:// URLs can be read"}
	}
	name, key, _ := strings.Cut(rest, "/")
	if !validBucketName(name, p) {
		return nil, invalid("a %s:// URL must start with a bucket's name; other settings go in --storage-option", scheme)
	}
	if !utf8.ValidString(key) {
		return nil, invalid("an object's name must be UTF-8")
	}
	c, err := s.client()
	if err != nil {
		return nil, err
	}
	root := scheme + "://" + name

	opened, err := s.buckets.LoadDetached(ctx, root, func() (*cloud, error) {
		// Credentials keep this context to refresh themselves, long after the first request.
		opened, err := p.open(context.Background(), name, s.settings(), c)
		if _, worded := errors.AsType[*failure](err); err != nil && !worded {
			return nil, p.noCredentials()
		}
		return opened, err
	})
	if err != nil {
		return nil, err
	}
	return &object{cloud: opened, provider: p, client: c, root: root, key: key}, nil
}

// validBucketName keeps a name that a table supplied from changing the host or query of a request.
func validBucketName(name string, p *provider) bool {
	return name != "" && strings.Trim(name, ".") != "" && !strings.ContainsFunc(name, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-._", r) && (p != microsoft || !strings.ContainsRune("@$", r))
	})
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
	var attributes *blob.Attributes
	err = s.retry(ctx, o, new(patience), func(ctx context.Context, _ *exchange) (err error) {
		attributes, err = o.Attributes(ctx, o.key)
		return err
	})
	if err != nil {
		return lance.FileInfo{}, err
	}
	return fileInfo(location, attributes.Size, attributes.ModTime, o.statTag(attributes)), nil
}

// fileInfo evens out what a listing and a HEAD report differently, so that callers may compare them.
func fileInfo(location string, size int64, modified time.Time, tag string) lance.FileInfo {
	return lance.FileInfo{
		Location: location,
		Size:     size,
		Modified: modified.Truncate(time.Second).UTC(),
		ETag:     strings.Trim(tag, `"`),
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
// request to the store. The error wraps [lance.ErrUnsupported] if the location is local or the
// credentials cannot sign; the caller should then serve the bytes itself.
func (s *Store) Presign(ctx context.Context, location string, options PresignOptions) (string, error) {
	o, err := s.resolve(ctx, location)
	if err != nil {
		return "", err
	}
	if o.presign == nil {
		return "", &failure{kind: lance.ErrUnsupported, message: "these " + o.provider.name + " credentials cannot sign URLs"}
	}
	options.Lifetime = min(max(options.Lifetime, time.Second), maxPresignLifetime)
	signed, err := o.presign(ctx, o.key, options)
	if err != nil {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		return "", o.provider.noCredentials()
	}
	return signed, nil
}
