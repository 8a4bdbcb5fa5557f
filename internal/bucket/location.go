package bucket

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance"
)

// Locate finds what a person means by a URL. Lance percent-decodes one, but a folder's name may also hold a "%" of its
// own, so a folder that exists as typed comes first. Only a URL with an escape costs a request, and anything that is not
// a bucket's URL is returned as it is.
func (s *Store) Locate(ctx context.Context, typed string) (string, error) {
	location, err := lance.CleanLocation(typed)
	if err != nil || !lance.IsRemote(location) {
		return typed, nil
	}
	if strings.HasPrefix(location, "s3+ddb://") {
		slog.Warn("DynamoDB is not read: a commit shows once its writer, or the next Lance client to open the table, has put its manifest in the bucket")
	}
	_, root, key, err := parseLocation(location)
	if err != nil || unescape(key) == key {
		return typed, nil
	}
	decoded := root + "/" + unescape(key)
	found, err := s.holdsAnything(ctx, location)
	if errors.Is(err, lance.ErrForbidden) { // A policy may allow listing only the folder that is meant.
		if found, _ := s.holdsAnything(ctx, decoded); found {
			return decoded, nil
		}
	}
	if found || err != nil {
		return typed, err
	}
	return decoded, nil
}

func (s *Store) holdsAnything(ctx context.Context, location string) (bool, error) {
	for _, err := range s.List(ctx, location, false) {
		return err == nil, err
	}
	_, err := s.Stat(ctx, location)
	if errors.Is(err, lance.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// unescape undoes percent-encoding, and leaves text that is not percent-encoded as it is.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// parseLocation splits a location into its bucket's URL, such as "s3://bucket", and a key.
func parseLocation(location string) (p *provider, root, key string, err error) {
	scheme, rest, _ := strings.Cut(location, "://")
	if p = providers[scheme]; p == nil {
		return nil, "", "", &publicError{kind: lance.ErrUnsupported, message: adviceFor(scheme, rest)}
	}
	name, key, _ := strings.Cut(rest, "/")
	if p.split != nil {
		name, key, err = p.split(rest)
	} else if !validBucketName(name, p) {
		err = invalid("a %s:// URL must start with a bucket's name; other settings go in --storage-option", scheme)
	}
	return p, scheme + "://" + name, key, err
}

// s3Endpoints are where the stores that Lance has other schemes for speak S3's protocol.
var s3Endpoints = map[string]string{
	"oss": "https://BUCKET.s3.oss-REGION.aliyuncs.com",
	"cos": "https://BUCKET.cos.REGION.myqcloud.com",
	"tos": "https://BUCKET.tos-s3-REGION.volces.com",
}

// adviceFor says what to give in place of a URL that no driver reads.
func adviceFor(scheme, rest string) string {
	if endpoint := s3Endpoints[scheme]; endpoint != "" {
		return scheme + ":// is read through the store's S3 interface: give s3://BUCKET/PATH, the storage options endpoint=" + endpoint +
			", virtual_hosted_style_request=true and region=REGION, and its keys as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	}
	if location, ok := hubLocationOfPage(rest); ok {
		return "that is the address of a web page; give the dataset as " + location
	}
	return "only s3://, gs://, az://, abfss:// and hf:// URLs can be read"
}

// validBucketName keeps a name that a table supplied from changing the host or query of a request.
func validBucketName(name string, p *provider) bool {
	return name != "" && strings.Trim(name, ".") != "" && !strings.ContainsFunc(name, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-._"+p.nameSymbols, r)
	})
}

// hasParentSegment finds the names that a store or a proxy might resolve to outside the folder, or the
// bucket, that they begin with. Azure takes a backslash for a slash.
func hasParentSegment(key string) bool {
	return strings.Contains(key, "..") && slices.Contains(strings.FieldsFunc(key, func(r rune) bool { return r == '/' || r == '\\' }), "..")
}
