package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"syscall"
	"time"

	"github.com/aws/smithy-go"

	"github.com/lanceql/lanceql/lance"
)

// A failure is the only error of a store's making that leaves this package. It never wraps or
// quotes an SDK's error, which can hold a signed URL, a key id or a credential helper's output.
type failure struct {
	kind    error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

func (p *provider) unavailable(what string) error {
	return &failure{kind: lance.ErrUnavailable, message: p.name + " " + what}
}

func (p *provider) noCredentials() error {
	return &failure{kind: lance.ErrForbidden, message: fmt.Sprintf(
		"no usable credentials for %s: set %s, or the storage option skip_signature=true for a public bucket", p.name, p.credentials)}
}

// retry runs attempt until it succeeds, fails for good, or has used up the patience.
func (s *Store) retry(ctx context.Context, o *object, p *patience, attempt func(context.Context, *exchange) error) error {
	for {
		x, outages := new(exchange), o.client.tokens.outages.Load()
		err := s.once(ctx, x, p, attempt)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if worded, ok := errors.AsType[*failure](err); ok {
			return worded
		}
		transient, err := o.provider.judge(x, err, o.client.tokens.outages.Load() > outages)
		if !transient && (o.relocate == nil || !o.relocate(x)) {
			return err
		}
		if err := p.wait(ctx, o.client, err); err != nil {
			return err
		}
	}
}

func (s *Store) once(ctx context.Context, x *exchange, p *patience, attempt func(context.Context, *exchange) error) (err error) {
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		<-s.slots
		// gocloud.dev dereferences fields that a store's reply may lack. That must not end the
		// server, and this can run on a goroutine that nothing else guards.
		if recover() != nil {
			err = errors.New("malformed reply")
		}
	}()
	if p.since.IsZero() {
		p.since = time.Now()
	}
	return attempt(context.WithValue(ctx, exchangeKey{}, x), x)
}

// patience counts the attempts made since the last progress.
type patience struct {
	retries int
	since   time.Time
}

// wait pauses before a retry, or returns last if none is left.
func (p *patience) wait(ctx context.Context, c *client, last error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if p.retries >= c.maxRetries || !p.since.IsZero() && time.Since(p.since) > c.retryTimeout {
		return last
	}
	ceiling := min(20*time.Millisecond<<min(p.retries, 8), 2*time.Second)
	p.retries++
	select {
	case <-time.After(ceiling/2 + rand.N(ceiling/2)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// judge words a failed attempt. Only the store's own 404 means that something does not exist.
func (p *provider) judge(x *exchange, cause error, tokenOutage bool) (transient bool, err error) {
	if !x.sent {
		if tokenOutage || awsTokenOutage(cause) {
			return true, p.unavailable("cannot be reached: the service that issues its credentials is not answering")
		}
		return false, p.noCredentials()
	}
	if x.status == 0 {
		reason, transient := networkReason(x.broken)
		return transient, p.unavailable("cannot be reached: " + reason)
	}
	code := storeCode(x, cause)
	answer := fmt.Sprintf("HTTP %d", x.status)
	if code != "" {
		answer += " " + code
	}
	switch {
	case x.status < http.StatusMultipleChoices:
		return true, p.unavailable("sent a reply that is cut short or malformed")
	case x.status == http.StatusNotFound:
		return false, &failure{kind: lance.ErrNotFound, message: "no such object"}
	case x.status == http.StatusRequestedRangeNotSatisfiable:
		return false, errPastEnd
	case x.status == http.StatusUnauthorized, x.status == http.StatusForbidden, credentialCodes[code]:
		return false, &failure{kind: lance.ErrForbidden, message: fmt.Sprintf(
			"%s refused access (%s): check the credentials, and that they may both read and list", p.name, answer)}
	case x.status == http.StatusRequestTimeout, x.status == http.StatusTooManyRequests, code == "RequestTimeout",
		x.status >= http.StatusInternalServerError && x.status != http.StatusNotImplemented:
		return true, p.unavailable("is failing (" + answer + ")")
	}
	return false, p.unavailable("rejected the request (" + answer + "): check the endpoint and region")
}

// credentialCodes are the refusals that come with status 400.
var credentialCodes = map[string]bool{
	"ExpiredToken": true, "InvalidToken": true, "TokenRefreshRequired": true, "InvalidAuthenticationInfo": true,
}

var codeForm = regexp.MustCompile(`^([A-Z][a-z]+|[A-Z]{2,3}){1,8}$`)

// storeCode is the store's name for an error, such as SignatureDoesNotMatch.
func storeCode(x *exchange, cause error) string {
	code := x.header.Get("X-Ms-Error-Code")
	if api, ok := errors.AsType[smithy.APIError](cause); ok {
		code = api.ErrorCode()
	}
	if !codeForm.MatchString(code) {
		return ""
	}
	return code
}

func networkReason(err error) (reason string, transient bool) {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host name does not resolve", !dns.IsNotFound
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted", false
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "its endpoint does not speak TLS", false
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return "it did not answer in time", true
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "the connection was refused", true
	}
	return "the connection failed", true
}
