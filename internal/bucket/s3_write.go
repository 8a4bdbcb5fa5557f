package bucket

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

// signedBody is the header with which the signature covers a body, so that the store checks it too.
func signedBody(body []byte) http.Header {
	return http.Header{"X-Amz-Content-Sha256": {fmt.Sprintf("%x", sha256.Sum256(body))}}
}

func (d *s3Driver) put(ctx context.Context, key string, data []byte) error {
	header := signedBody(data)
	header.Set("If-None-Match", "*")
	return discardReply(d.send(ctx, request{method: http.MethodPut, key: key, header: header, body: data}))
}

func (d *s3Driver) remove(ctx context.Context, key string) error {
	return discardReply(d.send(ctx, request{method: http.MethodDelete, key: key}))
}

// s3Upload is a multipart upload.
type s3Upload struct {
	driver  *s3Driver
	key, id string
	parts   []s3Part
}

type s3Part struct {
	PartNumber int
	ETag       string
}

func (d *s3Driver) startUpload(ctx context.Context, key string) (partUpload, error) {
	response, err := d.send(ctx, request{method: http.MethodPost, key: key, query: url.Values{"uploads": {""}}})
	if err != nil {
		return nil, err
	}
	var reply struct {
		ID string `xml:"UploadId"`
	}
	if err := decodeReply(response, xml.Unmarshal, &reply); err != nil || reply.ID == "" {
		return nil, errMalformedReply
	}
	return &s3Upload{driver: d, key: key, id: reply.ID}, nil
}

func (u *s3Upload) putPart(ctx context.Context, number int, _ int64, data []byte, _ bool) error {
	query := queryOf("partNumber", strconv.Itoa(number), "uploadId", u.id)
	response, err := u.driver.send(ctx, request{method: http.MethodPut, key: u.key, query: query, header: signedBody(data), body: data})
	if err := discardReply(response, err); err != nil {
		return err
	}
	u.parts = append(u.parts, s3Part{number, response.Header.Get("Etag")})
	return nil
}

func (u *s3Upload) complete(ctx context.Context) error {
	body, _ := xml.Marshal(struct { // Numbers and strings always encode.
		XMLName xml.Name `xml:"CompleteMultipartUpload"`
		Part    []s3Part
	}{Part: u.parts})
	header := signedBody(body)
	header.Set("If-None-Match", "*")
	response, err := u.driver.send(ctx, request{method: http.MethodPost, key: u.key, query: queryOf("uploadId", u.id), header: header, body: body})
	if err != nil {
		return err
	}
	// S3 sends its status before it has done the work, so a failure can come in the body of a 200.
	var reply struct {
		XMLName xml.Name
		Code    string
	}
	switch err := decodeReply(response, xml.Unmarshal, &reply); {
	case reply.Code == "PreconditionFailed":
		return errTaken
	case err != nil || reply.XMLName.Local == "Error":
		return errMalformedReply
	}
	return nil
}

func (u *s3Upload) abort(ctx context.Context) {
	_ = discardReply(u.driver.send(ctx, request{method: http.MethodDelete, key: u.key, query: queryOf("uploadId", u.id)}))
}
