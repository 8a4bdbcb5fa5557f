package bucket

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

// sendPut states the length in the header, where a Shared Key signature looks for it. It signs 0 as nothing.
func (d *azureDriver) sendPut(ctx context.Context, key string, query url.Values, header http.Header, body []byte) error {
	if len(body) > 0 {
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	return discardReply(d.send(ctx, request{method: http.MethodPut, key: key, query: query, header: header, body: body}))
}

func (d *azureDriver) put(ctx context.Context, key string, data []byte) error {
	return d.sendPut(ctx, key, nil, http.Header{"X-Ms-Blob-Type": {"BlockBlob"}, "If-None-Match": {"*"}}, data)
}

func (d *azureDriver) remove(ctx context.Context, key string) error {
	return discardReply(d.send(ctx, request{method: http.MethodDelete, key: key}))
}

// azureUpload is a list of blocks. All writers of a blob share its block ids, so each upload's have a random prefix.
type azureUpload struct {
	driver      *azureDriver
	key, prefix string
	blocks      []string
}

func (d *azureDriver) startUpload(_ context.Context, key string) (partUpload, error) {
	return &azureUpload{driver: d, key: key, prefix: rand.Text()[:24]}, nil
}

func (u *azureUpload) putPart(ctx context.Context, number int, _ int64, data []byte, _ bool) error {
	id := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%06d", u.prefix, number))
	err := u.driver.sendPut(ctx, u.key, queryOf("comp", "block", "blockid", id), http.Header{}, data)
	if err == nil {
		u.blocks = append(u.blocks, id)
	}
	return err
}

func (u *azureUpload) complete(ctx context.Context) error {
	body, _ := xml.Marshal(struct { // Strings always encode.
		XMLName xml.Name `xml:"BlockList"`
		Latest  []string
	}{Latest: u.blocks})
	return u.driver.sendPut(ctx, u.key, queryOf("comp", "blocklist"), http.Header{"If-None-Match": {"*"}}, append([]byte(xml.Header), body...))
}

// abort has no request to make: Azure drops uncommitted blocks after a week.
func (*azureUpload) abort(context.Context) {}
