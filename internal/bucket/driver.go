package bucket

import (
	"bytes"
	"context"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	smithytime "github.com/aws/smithy-go/time"
)

// providers gives the store for each URL scheme. s3+ddb differs from s3 only in how writers commit.
var providers = map[string]*provider{
	"s3": s3Provider, "s3+ddb": s3Provider, "gs": gcsProvider, "az": azureProvider, "abfss": azureProvider, "hf": hubProvider,
}

// A provider is one kind of store. To add one, write a file with its options, its provider and its
// driver, and give it a scheme in providers.
type provider struct {
	name string
	// credentialsHint tells an operator what to set.
	credentialsHint string
	// nameSymbols are what a bucket's name may hold besides letters, digits and "-._".
	nameSymbols string
	// split, if set, parts a location less its scheme into a bucket and a key. Otherwise the first slash does.
	split func(rest string) (bucket, key string, err error)
	open  func(ctx context.Context, bucket string, s *settings, c *client) (driver, error)
}

// A driver speaks one store's protocol, for one bucket. Each call is a single attempt, which Store.retry
// repeats according to its error: see classify.
type driver interface {
	// send addresses and authorizes a request. An answer other than 2xx is a *statusError.
	send(ctx context.Context, r request) (*http.Response, error)
	stat(ctx context.Context, key string) (entry, error)
	// list returns one page in any order, and the next page's token if there is one.
	list(ctx context.Context, q listQuery) (page []entry, next string, err error)
	// presign returns errCannotSign if the credentials are not of a kind that signs URLs.
	presign(ctx context.Context, key string, o PresignOptions) (string, error)
}

// An unorderedDriver may be for a bucket whose pages do not follow each other in the order of the keys.
type unorderedDriver interface{ listsInNoOrder() bool }

// A request is for an object or, without a key, for the bucket.
type request struct {
	method string
	key    string
	query  url.Values
	header http.Header
	body   []byte
}

// toHTTP sends r to target, a URL that is already escaped and has no query.
func (r request) toHTTP(ctx context.Context, target string) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(r.body))
	if err != nil {
		return nil, invalid("the store's endpoint is not a URL")
	}
	out.URL.RawQuery = encodeQuery(r.query)
	if r.header != nil {
		out.Header = r.header.Clone()
	}
	return out, nil
}

type listQuery struct {
	prefix, delimiter, token string
	pageSize                 int
}

// An entry is an object, or a common prefix with its final slash.
type entry struct {
	key      string
	isPrefix bool
	size     int64
	modified time.Time
	// version differs between two contents of an object, and is the same from stat and list.
	version string
}

// statByHead is stat for the stores that answer HEAD.
func statByHead(ctx context.Context, d driver, key string) (entry, error) {
	response, err := d.send(ctx, request{method: http.MethodHead, key: key})
	if err != nil {
		return entry{}, err
	}
	_ = response.Body.Close()
	if response.ContentLength < 0 {
		return entry{}, errMalformedReply
	}
	modified, _ := parseTime(response.Header.Get("Last-Modified")) // Some compatible stores leave it out.
	return entry{key: key, size: response.ContentLength, modified: modified, version: response.Header.Get("Etag")}, nil
}

// maxReplyBytes bounds a reply that is parsed. A page of 1,000 of the longest keys takes a few megabytes.
const maxReplyBytes = 64 << 20

// decodeReply reads a whole reply into value, and closes it.
func decodeReply(response *http.Response, unmarshal func([]byte, any) error, value any) error {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil || unmarshal(body, value) != nil {
		return errMalformedReply
	}
	return nil
}

// getXML sends a query to the bucket, and parses the answer.
func getXML(ctx context.Context, d driver, query url.Values, value any) error {
	response, err := d.send(ctx, request{method: http.MethodGet, query: query})
	if err != nil {
		return err
	}
	return decodeReply(response, xml.Unmarshal, value)
}

// parseTime takes an HTTP date or an RFC 3339 one, with the deviations that stores are known for.
func parseTime(text string) (time.Time, error) {
	if t, err := smithytime.ParseHTTPDate(text); err == nil {
		return t, nil
	}
	if t, err := smithytime.ParseDateTime(text); err == nil {
		return t, nil
	}
	return time.Time{}, errMalformedReply
}

// queryOf takes names and values in turn, and leaves out the empty values.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// encodeQuery sorts by name and writes a space as %20, which is the form that signatures cover.
func encodeQuery(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

// escapeSegment percent-encodes everything but RFC 3986's unreserved characters.
func escapeSegment(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// escapePath is escapeSegment that keeps slashes.
func escapePath(key string) string { return strings.ReplaceAll(escapeSegment(key), "%2F", "/") }
