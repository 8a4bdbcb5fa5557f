package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/server/admission"
	"github.com/lanceql/lanceql/internal/server/auth"
)

// Settings are the flags of `lanceql serve` that concern HTTP.
type Settings struct {
	Listen               string        `group:"Access" default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where to listen (default: ${default}). Port 0 picks a free one."`
	Token                string        `group:"Access" placeholder:"SECRET" help:"Require 'Authorization: Bearer SECRET' for the API and the metrics."`
	AllowUnauthenticated bool          `group:"Access" help:"Listen beyond loopback without a token."`
	AllowHost            []string      `group:"Access" placeholder:"NAME" help:"A host name to answer to, besides localhost and that of --public-url. Repeatable."`
	CORSOrigin           []string      `group:"Access" name:"cors-origin" placeholder:"ORIGIN" help:"A web origin that may call the API, besides localhost: https://app.example.com, https://*.example.com or *. Repeatable."`
	JWT                  auth.Settings `embed:"" group:"Access"`

	RedirectBlobs bool `group:"Signed URLs" help:"Answer for a blob that is a whole object in a bucket with a redirect to the store."`

	MaxMemoryBytes       int64         `group:"Load" type:"bytes" default:"1GiB" help:"Memory for queries, exports, downloads and thumbnails together."`
	MaxConcurrentQueries int           `group:"Load" default:"128" help:"Small queries that run at once, and as many large ones."`
	MaxConcurrentExports int           `group:"Load" default:"8" help:"Exports that stream at once."`
	QueueTimeout         time.Duration `group:"Load" default:"10s" help:"How long a request waits for a slot, or for memory, before it gets 503."`
	ClientTimeout        time.Duration `group:"Load" default:"30s" help:"How long a client may take to send its request, or go without reading the response."`
	ShutdownTimeout      time.Duration `group:"Load" default:"10s" help:"How long running requests may take to finish after SIGINT or SIGTERM."`
	Compress             string        `group:"Load" enum:"auto,always,never" default:"auto" help:"When to gzip API responses: auto, always or never. auto skips clients on this machine, and base64."`

	Writes WriteSettings `embed:"" group:"Writing"`

	AccessLog bool `group:"Logs" help:"Log every request, and not only those that fail."`
}

// Validate says what to change.
func (s *Settings) Validate() error {
	if _, err := s.listenAddress(); err != nil {
		return err
	}
	if s.Token != "" && strings.TrimSpace(s.Token) == "" {
		return errors.New("--token is blank; make one with `openssl rand -hex 32`")
	}
	for _, origin := range s.CORSOrigin {
		if _, err := parseOrigin(origin); err != nil {
			return err
		}
	}
	switch {
	case s.MaxMemoryBytes < admission.MinMemoryBytes:
		return errors.New("--max-memory-bytes must be at least 1MiB")
	case s.MaxConcurrentQueries < 1 || s.MaxConcurrentExports < 1:
		return errors.New("--max-concurrent-queries and --max-concurrent-exports must be at least 1")
	case s.ClientTimeout <= 0:
		return errors.New("--client-timeout must be positive")
	case s.QueueTimeout < 0 || s.ShutdownTimeout < 0:
		return errors.New("--queue-timeout and --shutdown-timeout may not be negative")
	}
	return cmp.Or(s.JWT.Validate(), s.Writes.validate())
}

// listenAddress also takes a bare port, which means loopback.
func (s *Settings) listenAddress() (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(s.Listen, "http://"), "/")
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("--listen %q is not an address; give a host and a port, such as 127.0.0.1:8080", s.Listen)
	}
	return address, nil
}

// URLSettings decide the signed URLs that are issued, by `lanceql query` too.
type URLSettings struct {
	SigningKey []string `group:"Signed URLs" placeholder:"SECRET" help:"Signs URLs. Repeatable: the first signs, all verify. Random when absent."`
	PublicURL  string   `group:"Signed URLs" placeholder:"URL" help:"Where clients reach the server, such as https://example.com/lance. By default, each request's Host."`
}

// Validate says what to change.
func (s *URLSettings) Validate() error {
	_, err := s.publicURL()
	return err
}

// Keys are the signing keys, less the line break that ends a secret's file.
func (s *URLSettings) Keys() []string {
	keys := make([]string, len(s.SigningKey))
	for i, key := range s.SigningKey {
		keys[i] = strings.TrimSpace(key)
	}
	return keys
}

// publicURL is nil when the flag is absent.
func (s *URLSettings) publicURL() (*url.URL, error) {
	if s.PublicURL == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimRight(s.PublicURL, "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || strings.ContainsAny(s.PublicURL, "?#") {
		return nil, errors.New("--public-url must be http:// or https://, a host and an optional path, such as https://example.com/lance")
	}
	return u, nil
}
