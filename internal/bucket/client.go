package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/xml"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// client is the HTTP side that all buckets share.
type client struct {
	transport *http.Transport
	// stores sends the drivers' requests, through Do.
	stores       *http.Client
	userAgent    string
	readTimeout  time.Duration
	maxRetries   int
	retryTimeout time.Duration
	// maxThrottledRetries is unlimited unless client_max_retries is set, so that only retryTimeout ends the wait.
	maxThrottledRetries int

	// tokens is for the libraries that fetch credentials. Their errors do not tell an outage from a
	// refusal, so it counts the outages.
	tokens       *http.Client
	tokenOutages atomic.Int64
}

func newClient(s *settings, o Options) (*client, error) {
	connect := s.duration(connectTimeout, 5*time.Second)
	stall := s.duration(readTimeout, 10*time.Second)
	transport := &http.Transport{
		Proxy:               proxy(s),
		DialContext:         (&net.Dialer{Timeout: connect}).DialContext,
		TLSHandshakeTimeout: connect,
		TLSClientConfig:     tlsConfig(s),
		// Every connection of a full burst is kept for the next. HTTP/2 stays off: it would put
		// all the reads on one TCP stream.
		MaxIdleConnsPerHost:   2 * o.StoreConcurrency,
		IdleConnTimeout:       time.Minute,
		ResponseHeaderTimeout: stall,
		DisableCompression:    true,
		ReadBufferSize:        16 << 10,
	}
	c := &client{
		transport:    transport,
		stores:       &http.Client{Transport: cmp.Or[http.RoundTripper](o.Transport, transport), CheckRedirect: noRedirect},
		userAgent:    cmp.Or(s.text(userAgent), "lanceql"),
		readTimeout:  stall,
		maxRetries:   s.count(maxRetries, 7),
		retryTimeout: s.duration(retryTimeout, 15*time.Second),

		maxThrottledRetries: s.count(maxRetries, math.MaxInt),
	}
	c.tokens = &http.Client{Transport: outageCounter{transport, &c.tokenOutages}, Timeout: connect + stall}
	return c, s.err
}

type outageCounter struct {
	next    http.RoundTripper
	outages *atomic.Int64
}

func (t outageCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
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

// Do sends a request to a store. Reading the answer's body fails if the store falls silent, but there is
// no limit on a whole transfer, which may rightly take hours.
func (c *client) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	request.Header.Set("User-Agent", c.userAgent)
	response, err := c.stores.Do(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, &networkError{err}
	}
	body := &watchedBody{ReadCloser: response.Body, timeout: c.readTimeout, watchdog: time.AfterFunc(c.readTimeout, cancel), cancel: cancel}
	body.watchdog.Stop()
	response.Body = body
	return response, nil
}

// watchedBody cancels its request when a Read takes longer than timeout.
type watchedBody struct {
	io.ReadCloser
	timeout  time.Duration
	watchdog *time.Timer
	cancel   context.CancelFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.timeout)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// requireSuccess takes the result of Do, and turns an answer other than 2xx into a *statusError.
func requireSuccess(response *http.Response, err error) (*http.Response, error) {
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	return nil, newStatusError(response)
}

// codeForm keeps anything but an error's name, such as a key that a store echoes, out of messages.
var codeForm = regexp.MustCompile(`^([A-Z][a-z]+|[A-Z]{2,3}){1,8}$`)

// newStatusError closes the response. The three clouds send <Error><Code>…</Code></Error>, and Azure a header too.
func newStatusError(response *http.Response) *statusError {
	defer response.Body.Close()
	var reply struct{ Code string }
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	_ = xml.Unmarshal(body, &reply)
	e := &statusError{status: response.StatusCode, header: response.Header, retryAfter: retryAfter(response.Header)}
	if code := cmp.Or(response.Header.Get("X-Ms-Error-Code"), reply.Code); codeForm.MatchString(code) {
		e.code = code
	}
	return e
}

// retryAfter reads a Retry-After header, which holds seconds or a date. It is 0 if there is none.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := parseTime(text); err == nil {
		return max(untilByStoreClock(date, header), 0)
	}
	return 0
}

// untilByStoreClock measures from an answer's Date, since this machine's clock may differ from the store's.
func untilByStoreClock(t time.Time, header http.Header) time.Duration {
	if now, err := parseTime(header.Get("Date")); err == nil {
		return t.Sub(now)
	}
	return time.Until(t)
}
