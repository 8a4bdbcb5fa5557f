package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/oauth2"
)

const googleWritingScope = "https://www.googleapis.com/auth/devstorage.read_write"

// gcsForWriting returns a copy of a driver with tokens that may write. A server that only reads never asks for those.
func (s *Store) gcsForWriting(ctx context.Context, o *object, reading *gcsDriver) (driver, error) {
	if reading.tokens == nil {
		return reading, nil
	}
	return s.buckets.LoadDetached(ctx, "writing "+o.root, func() (_ driver, err error) {
		d := *reading
		d.tokens, err = googleTokens(context.WithValue(context.Background(), oauth2.HTTPClient, o.client.tokens), s.settings(), &d.account, googleWritingScope)
		if err != nil {
			return nil, o.provider.noCredentials()
		}
		return &d, nil
	})
}

func (d *gcsDriver) uploadURL() string {
	at := strings.LastIndex(d.jsonURL, "/storage/v1/b/")
	return d.jsonURL[:at] + "/upload" + d.jsonURL[at:]
}

// A generation of 0 is the condition that there is no such object.
func (d *gcsDriver) put(ctx context.Context, key string, data []byte) error {
	query := queryOf("uploadType", "media", "name", key, "ifGenerationMatch", "0")
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	return discardReply(d.sendTo(ctx, d.uploadURL(), request{method: http.MethodPost, query: query, header: header, body: data}))
}

func (d *gcsDriver) remove(ctx context.Context, key string) error {
	return discardReply(d.sendTo(ctx, d.jsonURL, request{method: http.MethodDelete, key: key}))
}

// gcsUpload is a resumable upload, which its last part completes.
type gcsUpload struct {
	driver *gcsDriver
	// session is only the query of the session's URL, so that the credentials go to no other host.
	session url.Values
}

func (d *gcsDriver) startUpload(ctx context.Context, key string) (partUpload, error) {
	query := queryOf("uploadType", "resumable", "name", key, "ifGenerationMatch", "0")
	header := http.Header{"Content-Type": {"application/json"}}
	response, err := d.sendTo(ctx, d.uploadURL(), request{method: http.MethodPost, query: query, header: header, body: []byte("{}")})
	if err := discardReply(response, err); err != nil {
		return nil, err
	}
	session, err := response.Location()
	if err != nil || !session.Query().Has("upload_id") {
		return nil, errMalformedReply
	}
	return &gcsUpload{d, session.Query()}, nil
}

func (u *gcsUpload) putPart(ctx context.Context, _ int, offset int64, data []byte, last bool) error {
	end, total := offset+int64(len(data)), "*"
	if last {
		total = strconv.FormatInt(end, 10)
	}
	header := http.Header{"Content-Range": {fmt.Sprintf("bytes %d-%d/%s", offset, end-1, total)}}
	err := discardReply(u.driver.sendTo(ctx, u.driver.uploadURL(), request{method: http.MethodPut, query: u.session, header: header, body: data}))
	// A 308 asks for more, and says how much has arrived. If that is too little the part is sent again, and the
	// store skips the bytes that it has.
	if more, ok := errors.AsType[*statusError](err); ok && more.status == http.StatusPermanentRedirect {
		if last || more.header.Get("Range") != fmt.Sprintf("bytes=0-%d", end-1) {
			return errMalformedReply
		}
		return nil
	}
	return err
}

func (*gcsUpload) complete(context.Context) error { return nil }

func (u *gcsUpload) abort(ctx context.Context) {
	_ = discardReply(u.driver.sendTo(ctx, u.driver.uploadURL(), request{method: http.MethodDelete, query: u.session}))
}
