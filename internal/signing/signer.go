// Package signing issues and verifies the URLs under /blobs/ and /exports/.
//
// A URL is its own permission. It names data by a table's name, never by a server path, and needs no server
// state, so any replica that holds the key serves it:
//
//	<base>/<route>/<format>.<base64url(claim ‖ tag)>
//
// The tag is the first 16 bytes of HMAC-SHA256(key, "/<route>/<format>." ‖ claim). The route and the format are
// part of the message, so that a claim can never be read as another kind. A format that was released is read for
// ever: claims.go has the layouts of v1, and blob_v2.go that of v2.
package signing

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"strings"
	"sync"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
)

// The routes that signed URLs point to, relative to the server's root.
const (
	BlobRoute   = "/blobs/"
	ExportRoute = "/exports/"
)

// The markers of the formats, which all have one length.
const (
	formatV1 = "v1."
	formatV2 = "v2."
)

const tagBytes = 16

// Strict decoding refuses set padding bits, so no two spellings give one token.
var tokenEncoding = base64.RawURLEncoding.Strict()

// Signer signs with its first key and verifies with all of them. It is safe for concurrent use.
type Signer struct {
	keys []*sync.Pool // of *keyedHash
	now  func() time.Time
}

// keyedHash keeps an HMAC's key schedule, and room to work in, between URLs.
type keyedHash struct {
	mac     hash.Hash
	message []byte
	names   nameEncoder
	sum     [sha256.Size]byte
}

// New returns a Signer for keys. With none it makes a random one, whose URLs last as long as the process.
func New(keys ...string) (*Signer, error) {
	if len(keys) == 0 {
		keys = []string{rand.Text() + rand.Text()}
	}
	s := &Signer{now: time.Now}
	for _, key := range keys {
		if key == "" {
			return nil, errors.New("a signing key is empty; make one with `openssl rand -hex 32`")
		}
		s.keys = append(s.keys, &sync.Pool{New: func() any {
			return &keyedHash{mac: hmac.New(sha256.New, []byte(key))}
		}})
	}
	return s, nil
}

var expirySteps = []time.Duration{time.Hour, 15 * time.Minute, 5 * time.Minute, time.Minute, 10 * time.Second}

// Expiry is at least lifetime from now. It is rounded up, by at most a quarter of the lifetime (or a second) and
// at most an hour, so that asking again gives the same URL and a browser's cache works.
func (s *Signer) Expiry(lifetime time.Duration) time.Time {
	step := time.Second
	for _, candidate := range expirySteps {
		if candidate <= lifetime/4 {
			step = candidate
			break
		}
	}
	return s.now().Add(lifetime).Add(step - 1).Truncate(step).UTC()
}

func (k *keyedHash) tag(message []byte) []byte {
	k.mac.Reset()
	k.mac.Write(message)
	return k.mac.Sum(k.sum[:0])[:tagBytes]
}

// appendSigned appends the route and the token of a claim.
func (s *Signer) appendSigned(dst []byte, route, format string, appendClaim func([]byte, *nameEncoder) []byte) []byte {
	k := s.keys[0].Get().(*keyedHash)
	defer s.keys[0].Put(k)
	k.message = append(append(k.message[:0], route...), format...)
	prefix := len(k.message)
	k.message = appendClaim(k.message, &k.names)
	k.message = append(k.message, k.tag(k.message)...)
	return tokenEncoding.AppendEncode(append(dst, k.message[:prefix]...), k.message[prefix:])
}

// verify returns the claim in a URL's path, or in the part of it after the route.
func (s *Signer) verify(route, format, path string) ([]byte, error) {
	token, ok := strings.CutPrefix(strings.TrimPrefix(path, route), format)
	if !ok || len(token) > maxExportURLBytes {
		return nil, errChanged()
	}
	prefix := len(route) + len(format)
	message := append(append(make([]byte, 0, prefix+len(token)), route...), format...)
	message, err := tokenEncoding.AppendDecode(message, []byte(token))
	// The decoder skips line breaks, which the length gives away.
	if err != nil || len(message) < prefix+tagBytes || tokenEncoding.EncodedLen(len(message)-prefix) != len(token) {
		return nil, errChanged()
	}
	message, tag := message[:len(message)-tagBytes], message[len(message)-tagBytes:]
	for _, pool := range s.keys {
		k := pool.Get().(*keyedHash)
		valid := hmac.Equal(k.tag(message), tag)
		pool.Put(k)
		if valid {
			return message[prefix:], nil
		}
	}
	return nil, errChanged()
}

func errChanged() error {
	return errcode.New(errcode.Forbidden,
		"invalid signature: this URL was changed, or signed with a key that this server does not hold; ask the API for a new one",
	).With("reason", "INVALID_SIGNATURE")
}

// CheckExpiry is errcode.Forbidden for a time that has come.
func (s *Signer) CheckExpiry(expires time.Time) error {
	if s.now().Before(expires) {
		return nil
	}
	return errcode.New(errcode.Forbidden, "this URL expired at %s; ask the API for a new one",
		expires.Format(time.RFC3339)).With("reason", "EXPIRED")
}
