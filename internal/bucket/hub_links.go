package bucket

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/base/cache"
)

type hubFile struct{ commit, key string }

// A hubLink is what resolving a file gave.
type hubLink struct {
	entry
	missing bool
	// url is signed, and on another host. It is empty for a small file, which the Hub serves itself.
	url string
	// expires is when url stops working, or zero if it does not say. It is not used after renew.
	expires, renew time.Time
}

const (
	linkCacheBytes = 32 << 20
	// defaultLinkLifetime is for a link that does not say. One that is refused sooner is replaced then.
	defaultLinkLifetime = 10 * time.Minute
)

func newLinkCache() *cache.Cache[hubFile, *hubLink] {
	return cache.New(cache.Options[hubFile, *hubLink]{
		Capacity: linkCacheBytes,
		Size:     func(file hubFile, link *hubLink) int { return 320 + len(file.key) + len(link.url) },
		Stale:    func(link *hubLink) bool { return link.url != "" && !time.Now().Before(link.renew) },
	})
}

func (d *hubDriver) resolveURL(file hubFile) string {
	return d.endpoint.String() + "/datasets/" + d.dataset + "/resolve/" + file.commit + "/" + escapePath(file.key)
}

// link resolves a file once for all the ranges that are read of it.
func (d *hubDriver) link(ctx context.Context, file hubFile) (*hubLink, error) {
	link, err := d.links.Load(ctx, file, func() (*hubLink, error) {
		response, err := d.fetch(ctx, &d.resolves, http.MethodHead, d.resolveURL(file), nil)
		if missing, err := d.atCommit(err); missing || err != nil {
			return &hubLink{missing: missing}, err
		}
		_ = response.Body.Close()
		return parseLink(file.key, response)
	})
	if err == nil && link.missing {
		return nil, errNoSuchObject
	}
	return link, err
}

func parseLink(key string, response *http.Response) (*hubLink, error) {
	header := response.Header
	version := strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/")
	link := &hubLink{entry: entry{key: key, size: response.ContentLength, version: version}}
	if response.StatusCode >= http.StatusMultipleChoices {
		var err error
		if link.size, err = strconv.ParseInt(header.Get("X-Linked-Size"), 10, 64); err != nil {
			return nil, errMalformedReply
		}
		link.url, link.renew = header.Get("Location"), time.Now().Add(defaultLinkLifetime)
		if expiry, ok := expiryOf(link.url); ok {
			lifetime := untilByStoreClock(expiry, header)
			link.expires, link.renew = time.Now().Add(lifetime), time.Now().Add(lifetime/10*9)
		}
	}
	if link.size < 0 {
		return nil, errMalformedReply
	}
	return link, nil
}

// expiryOf reads a link that CloudFront or S3 signed.
func expiryOf(link string) (time.Time, bool) {
	_, rawQuery, _ := strings.Cut(link, "?")
	query, _ := url.ParseQuery(rawQuery)
	if seconds, err := strconv.ParseInt(query.Get("Expires"), 10, 64); err == nil {
		return time.Unix(seconds, 0), true
	}
	signed, dateErr := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	seconds, err := strconv.ParseInt(query.Get("X-Amz-Expires"), 10, 32)
	return signed.Add(time.Duration(seconds) * time.Second), dateErr == nil && err == nil
}

// find looks a file up in the listings. listed is nil if its dataset and its table are too large to list at once.
func (d *hubDriver) find(ctx context.Context, key string) (file hubFile, listed *treeEntry, err error) {
	commit, err := d.commit(ctx)
	if err != nil {
		return hubFile{}, nil, err
	}
	pages, err := d.smallTreeAround(ctx, commit, key)
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.status == http.StatusTooManyRequests {
		err = nil // A file can be resolved with no API call.
	}
	if found, ok := pages.file(key); ok {
		listed = &found
	} else if pages != nil {
		err = errNoSuchObject
	}
	return hubFile{commit, key}, listed, err
}

// stat gives no time, since git keeps none for a file.
func (d *hubDriver) stat(ctx context.Context, key string) (entry, error) {
	file, listed, err := d.find(ctx, key)
	if err != nil {
		return entry{}, err
	}
	if listed != nil {
		return listed.entry, nil
	}
	link, err := d.link(ctx, file)
	if err != nil {
		return entry{}, err
	}
	return link.entry, nil
}

func (d *hubDriver) send(ctx context.Context, r request) (*http.Response, error) {
	file, listed, err := d.find(ctx, r.key)
	if err != nil {
		return nil, err
	}
	for renewed := false; ; renewed = true {
		link := &hubLink{}
		if listed == nil || listed.large {
			if link, err = d.link(ctx, file); err != nil {
				return nil, err
			}
		}
		response, err := d.fetch(ctx, &d.resolves, r.method, cmp.Or(link.url, d.resolveURL(file)), r.header)
		if missing, err := d.atCommit(err); missing {
			return nil, errNoSuchObject
		} else if renewed || !errors.Is(err, errLinkRefused) {
			return response, err
		}
		// Another read may have replaced the link already.
		if kept, _ := d.links.Get(file); kept == link {
			d.links.Delete(file)
		}
	}
}

// presign hands out the Hub's own link, whose headers and lifetime cannot be chosen. So it is only for what a browser
// recognizes by its bytes, and what a token gave must not stay readable for longer than was asked.
func (d *hubDriver) presign(ctx context.Context, key string, o PresignOptions) (string, error) {
	kind, _, _ := strings.Cut(o.ContentType, "/")
	if kind != "image" && kind != "video" && kind != "audio" || strings.HasPrefix(o.ContentDisposition, "attachment") {
		return "", errCannotSign
	}
	file, _, err := d.find(ctx, key)
	if err != nil {
		return "", errCannotSign
	}
	link, err := d.link(ctx, file)
	if err != nil || link.url == "" || link.expires.IsZero() || d.token != "" && time.Until(link.expires) > o.Lifetime {
		return "", errCannotSign
	}
	return link.url, nil
}
