package bucket

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/lanceql/lanceql/lance"
)

// A publicError is the only error of a store's making that leaves this package. It never wraps or
// quotes a library's error, which can hold a signed URL, a key id or a credential helper's output.
type publicError struct {
	kind    error
	message string
}

func (e *publicError) Error() string { return e.message }
func (e *publicError) Unwrap() error { return e.kind }

func invalid(format string, args ...any) error {
	return &publicError{kind: lance.ErrInvalid, message: fmt.Sprintf(format, args...)}
}

func forbidden(format string, args ...any) error {
	return &publicError{kind: lance.ErrForbidden, message: fmt.Sprintf(format, args...)}
}

func (p *provider) unavailable(what string) error {
	return &publicError{kind: lance.ErrUnavailable, message: p.name + " " + what}
}

func (p *provider) noCredentials() error {
	return forbidden("no usable credentials for %s: set %s, or the storage option skip_signature=true for a public bucket", p.name, p.credentialsHint)
}

// The errors that drivers return, besides networkError and statusError. Any other is taken to come
// from a library that could find no credentials.
var (
	errMalformedReply = errors.New("malformed reply")
	errTokenOutage    = errors.New("the token service is down")
	errCannotSign     = errors.New("the credentials cannot sign URLs")
)

var errNoSuchObject = &publicError{kind: lance.ErrNotFound, message: "no such object"}

// A networkError is a request that got no answer.
type networkError struct{ cause error }

func (*networkError) Error() string { return "no answer" }

// A statusError is an answer other than 2xx.
type statusError struct {
	status int
	// code is the store's name for the error, such as SignatureDoesNotMatch.
	code   string
	header http.Header
	// corrected is set by a driver that learnt from the refusal what to send instead.
	corrected bool
	// retryAfter is how long the store asked to be left alone, or 0.
	retryAfter time.Duration
	// advice is a driver's remedy for throttling.
	advice string
}

// throttled includes every 503, because that is how S3 and Azure throttle, and the answer to a HEAD has no code.
func (e *statusError) throttled() bool {
	return e.status == http.StatusTooManyRequests || e.status == http.StatusServiceUnavailable
}

func (e *statusError) Error() string {
	if e.code == "" {
		return fmt.Sprintf("HTTP %d", e.status)
	}
	return fmt.Sprintf("HTTP %d %s", e.status, e.code)
}

// classify gives the public error for a failed attempt, and whether another attempt may succeed.
// tokenOutage says that a token service failed meanwhile.
func (p *provider) classify(cause error, tokenOutage bool) (retryable bool, err error) {
	if public, ok := errors.AsType[*publicError](cause); ok {
		return false, public
	}
	if refusal, ok := errors.AsType[*statusError](cause); ok {
		retryable, err = p.classifyStatus(refusal)
		return retryable || refusal.corrected, err
	}
	if unanswered, ok := errors.AsType[*networkError](cause); ok {
		reason, retryable := networkReason(unanswered.cause)
		return retryable, p.unavailable("cannot be reached: " + reason)
	}
	switch {
	case errors.Is(cause, errMalformedReply):
		return true, p.unavailable("sent a reply that is cut short or malformed")
	case tokenOutage || errors.Is(cause, errTokenOutage):
		return true, p.unavailable("cannot be reached: the service that issues its credentials is not answering")
	}
	return false, p.noCredentials()
}

// classifyStatus takes only the store's own 404 to mean that something does not exist.
func (p *provider) classifyStatus(e *statusError) (retryable bool, err error) {
	switch {
	case e.status == http.StatusNotFound:
		return false, errNoSuchObject
	case e.status == http.StatusRequestedRangeNotSatisfiable:
		return false, errPastEnd
	case e.status == http.StatusUnauthorized, e.status == http.StatusForbidden, credentialCodes[e.code]:
		return false, forbidden("%s refused access (%v): check the credentials, and that they may both read and list", p.name, e)
	case e.status == http.StatusTooManyRequests, e.code == "SlowDown", e.code == "ServerBusy":
		message := "is limiting the rate of requests (" + e.Error() + ")"
		if e.retryAfter > 0 {
			message += fmt.Sprintf("; try again in %v", max(e.retryAfter.Round(time.Second), time.Second))
		}
		if e.advice != "" {
			message += "; " + e.advice
		}
		return true, p.unavailable(message)
	case e.status == http.StatusRequestTimeout, e.code == "RequestTimeout",
		e.status >= http.StatusInternalServerError && e.status != http.StatusNotImplemented:
		return true, p.unavailable("is failing (" + e.Error() + ")")
	}
	return false, p.unavailable("rejected the request (" + e.Error() + "): check the endpoint and region")
}

// credentialCodes are the refusals that come with status 400.
var credentialCodes = map[string]bool{
	"ExpiredToken": true, "InvalidToken": true, "TokenRefreshRequired": true, "InvalidAuthenticationInfo": true,
}

func networkReason(err error) (reason string, retryable bool) {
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
