package signing

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
)

// A claim of format v1 is a run of unsigned varints and of strings that follow their length:
//
//	both    table, branch, version, fingerprint (16 raw bytes), expiry in Unix seconds
//	blob    column, address, element, offset, length, thumbnail, download (0 or 1)
//	export  the query, DEFLATE-compressed, to the end
//
// Blob URLs of this format are still read, and no longer issued.
//
// An export for a role has format v2, with two more strings before its query: the role, and the user's claims as JSON.
// A server that knows nothing of roles then refuses it.

const (
	// maxExportURLBytes leaves room for other headers in the 1 MiB of them that a server reads.
	maxExportURLBytes = 1_000_000
	// maxExportQueryBytes bounds a query before it is compressed.
	maxExportQueryBytes = 4 << 20
)

// ExportClaim is what an /exports/ URL permits.
type ExportClaim struct {
	catalog.Snapshot
	Query   []byte
	Expires time.Time
	// Role is empty for an export that is under no rule. Claims is a JSON object.
	Role   string
	Claims []byte
}

func (r *claimReader) blobV1() (c BlobClaim) {
	c.Snapshot, c.Expires = r.header()
	c.Column, c.Address, c.Element = r.text(), r.number(), int(r.number())
	c.Offset, c.Length = int64(r.number()), int64(r.number())
	c.Thumbnail, c.Download = int(r.number()), r.number() == 1
	return c
}

// ExportURL signs c. A query or a URL that is too long is errcode.LimitExceeded.
func (s *Signer) ExportURL(base string, c ExportClaim) (string, error) {
	if len(c.Query) > maxExportQueryBytes {
		return "", errExportTooLong("query", len(c.Query), maxExportQueryBytes)
	}
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.DefaultCompression) // fails only for an unknown level
	_, _ = packer.Write(c.Query)                                    // a bytes.Buffer takes everything
	_ = packer.Close()
	format, user := formatV1, []byte(nil)
	if c.Role != "" {
		format, user = formatV2, appendText(appendText(nil, c.Role), string(c.Claims))
	}
	url := s.appendSigned([]byte(base), ExportRoute, format, func(b []byte, _ *nameEncoder) []byte {
		return append(append(appendHeader(b, c.Snapshot, c.Expires), user...), packed.Bytes()...)
	})
	if len(url) > maxExportURLBytes {
		return "", errExportTooLong("URL", len(url), maxExportURLBytes)
	}
	return string(url), nil
}

func errExportTooLong(what string, size, limit int) error {
	return errcode.New(errcode.LimitExceeded,
		"an export's URL carries its query, and this %s needs %d bytes where %d is the most; POST the same arguments to /graphql/export",
		what, size, limit).With("limit", "export-url-bytes")
}

// ParseExport verifies a request's path ("/exports/v1.…"). A changed or expired URL is errcode.Forbidden.
func (s *Signer) ParseExport(path string) (ExportClaim, error) {
	format := formatV1
	if strings.HasPrefix(path, ExportRoute+formatV2) {
		format = formatV2
	}
	claim, err := s.verify(ExportRoute, format, path)
	if err != nil {
		return ExportClaim{}, err
	}
	r := claimReader{rest: claim}
	var c ExportClaim
	if c.Snapshot, c.Expires = r.header(); format == formatV2 {
		c.Role, c.Claims = r.text(), []byte(r.text())
	}
	c.Query, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(r.rest)), maxExportQueryBytes+1))
	if r.short || err != nil || len(c.Query) > maxExportQueryBytes {
		return ExportClaim{}, errChanged()
	}
	if err := s.CheckExpiry(c.Expires); err != nil {
		return ExportClaim{}, err
	}
	return c, nil
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendHeader(b []byte, s catalog.Snapshot, expires time.Time) []byte {
	b = appendText(appendText(b, s.Table), s.Branch)
	b = append(binary.AppendUvarint(b, uint64(s.Version)), s.Fingerprint[:]...)
	return binary.AppendUvarint(b, uint64(expires.Unix()))
}

// claimReader yields zero values once the claim has run short, or holds what no release wrote.
type claimReader struct {
	rest  []byte
	short bool
}

func (r *claimReader) number() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.short = true
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *claimReader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.short = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *claimReader) text() string { return string(r.bytes(r.number())) }

func (r *claimReader) header() (s catalog.Snapshot, expires time.Time) {
	s.Table, s.Branch, s.Version = r.text(), r.text(), int64(r.number())
	copy(s.Fingerprint[:], r.bytes(uint64(len(s.Fingerprint))))
	return s, time.Unix(int64(r.number()), 0).UTC()
}
