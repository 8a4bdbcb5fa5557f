package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// client is the HTTP side that all buckets share.
type client struct {
	// plain fetches credentials. Their exchanges must not be recorded: a token service's 404 says
	// nothing about an object.
	plain  *http.Client
	tokens *tokenTransport
	// recording talks to the stores.
	recording    *http.Client
	maxRetries   int
	retryTimeout time.Duration
}

func newClient(s *settings, concurrency int) (*client, error) {
	connect := s.duration(connectTimeout, 5*time.Second)
	stall := s.duration(readTimeout, 10*time.Second)
	transport := &http.Transport{
		Proxy:               proxy(s),
		DialContext:         (&net.Dialer{Timeout: connect}).DialContext,
		TLSHandshakeTimeout: connect,
		TLSClientConfig:     tlsConfig(s),
		// Every connection of a full burst is kept for the next. HTTP/2 stays off: it would put
		// all the reads on one TCP stream.
		MaxIdleConnsPerHost:   2 * concurrency,
		IdleConnTimeout:       time.Minute,
		ResponseHeaderTimeout: stall,
		DisableCompression:    true,
		ReadBufferSize:        16 << 10,
	}
	tokens := &tokenTransport{Transport: transport}
	c := &client{
		tokens:       tokens,
		plain:        &http.Client{Transport: tokens, Timeout: connect + stall},
		recording:    &http.Client{Transport: &recorder{next: transport, stall: stall, userAgent: s.text(userAgent)}, CheckRedirect: noRedirect},
		maxRetries:   s.count(maxRetries, 7),
		retryTimeout: s.duration(retryTimeout, 15*time.Second),
	}
	return c, s.err
}

// tokenTransport counts a token service's outages. The SDKs' errors do not tell them from refusals.
type tokenTransport struct {
	*http.Transport
	outages atomic.Int64
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		t.outages.Add(1)
	}
	return response, err
}

// noRedirect keeps credentials from following a Location header to some other host.
func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func proxy(s *settings) func(*http.Request) (*url.URL, error) {
	variable := func(name string) string { return cmp.Or(s.getenv(name), s.getenv(strings.ToLower(name))) }
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(s.text(proxyURL), variable("HTTP_PROXY")),
		HTTPSProxy: cmp.Or(s.text(proxyURL), variable("HTTPS_PROXY")),
		NoProxy:    cmp.Or(s.text(proxyExcludes), variable("NO_PROXY")),
	}
	choose := config.ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return choose(r.URL) }
}

func tlsConfig(s *settings) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: s.flag(allowInvalidCerts)}
	if pem := s.text(proxyCACertificate); pem != "" {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			s.refuse(proxyCACertificate, "a certificate in PEM form")
		}
	}
	return config
}

// An exchange is what happened on the wire during one attempt. It travels in the attempt's
// context, through the SDK, to the recorder.
type exchange struct {
	sent     bool
	status   int
	header   http.Header
	received int64
	// broken is why no answer came, or why its body stopped.
	broken error
}

type exchangeKey struct{}

// firstByte is the offset in the object at which the body starts, or -1.
func (x *exchange) firstByte() int64 {
	if x.status != http.StatusPartialContent {
		return 0
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(x.header.Get("Content-Range"), "bytes "), "-")
	offset, err := strconv.ParseInt(first, 10, 64)
	if err != nil {
		return -1
	}
	return offset
}

// identity differs between two versions of an object. It is empty if the store gave nothing to go by.
func (x *exchange) identity(size int64) string {
	tag := x.header.Get("X-Goog-Generation") + x.header.Get("Etag")
	if tag == "" {
		return ""
	}
	return tag + "/" + strconv.FormatInt(size, 10)
}

// recorder fills in the exchange, and gives up on a body that stalls. There is no limit on a
// whole transfer, which may rightly take hours.
type recorder struct {
	next      http.RoundTripper
	stall     time.Duration
	userAgent string
}

var errStalled = errors.New("stalled")

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	x, ok := request.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		return r.next.RoundTrip(request)
	}
	if x.broken != nil {
		// Google's SDK reopens a broken body by itself, without pause or limit.
		return nil, x.broken
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	request = request.WithContext(ctx)
	if r.userAgent != "" {
		request.Header = request.Header.Clone()
		request.Header.Set("User-Agent", r.userAgent)
	}
	response, err := r.next.RoundTrip(request)
	*x = exchange{sent: true, broken: err}
	if err != nil {
		cancel(nil)
		return nil, err
	}
	x.status, x.header = response.StatusCode, response.Header
	body := &recordedBody{ReadCloser: response.Body, exchange: x, stall: r.stall, cancel: cancel}
	body.watchdog = time.AfterFunc(r.stall, func() { cancel(errStalled) })
	body.watchdog.Stop()
	response.Body = body
	return response, nil
}

type recordedBody struct {
	io.ReadCloser
	exchange *exchange
	stall    time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *recordedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.stall)
	n, err := b.ReadCloser.Read(p)
	b.watchdog.Stop()
	b.exchange.received += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		b.exchange.broken = err
	}
	return n, err
}

func (b *recordedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
