// Package limits holds the bounds on one query, and refuses a query that is past them before it runs.
package limits

import (
	"errors"
	"fmt"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
)

// Limits are the flags that bound one query. docs/api.md explains them.
type Limits struct {
	InlineMaxBytes         int64         `type:"bytes" default:"64KiB" help:"Largest blob that is offered inline."`
	InlineCeilingBytes     int64         `type:"bytes" default:"8MiB" help:"The most that a query's inlineMaxBytes may ask."`
	MaxResponseInlineBytes int64         `type:"bytes" default:"64MiB" help:"Bytes of blobs and binary inlined in one response."`
	MaxResponseBytes       int64         `type:"bytes" default:"256MiB" help:"Size of one response."`
	MaxBodyBytes           int64         `type:"bytes" default:"1MiB" help:"Size of one request."`
	MaxPageSize            int           `default:"1000" help:"The most that first may ask."`
	MaxTakeKeys            int           `default:"10000" help:"Keys in one take."`
	MaxFields              int64         `default:"1000000" help:"Fields that one query may resolve."`
	MaxSelections          int           `default:"25000" help:"Selections in a query's text, with its fragments written out."`
	MaxScans               int64         `default:"100" help:"Fields of one query that scan a table."`
	MaxDepth               int           `default:"64" help:"Nesting of a query or a condition."`
	MaxSubscriptions       int64         `default:"1024" help:"Subscriptions open at once."`
	URLLifetime            time.Duration `name:"url-lifetime" default:"6h" help:"How long a signed URL lasts, unless its field asks otherwise."`
	MaxURLLifetime         time.Duration `name:"max-url-lifetime" default:"168h" help:"The longest lifetime that a URL may ask for."`
	QueryTimeout           time.Duration `default:"30s" help:"Time for a query, after which its reads stop."`
}

// Default returns the flags' defaults.
func Default() Limits {
	return Limits{
		InlineMaxBytes:         64 << 10,
		InlineCeilingBytes:     8 << 20,
		MaxResponseInlineBytes: 64 << 20,
		MaxResponseBytes:       256 << 20,
		MaxBodyBytes:           1 << 20,
		MaxPageSize:            1000,
		MaxTakeKeys:            10_000,
		MaxFields:              1_000_000,
		MaxSelections:          25_000,
		MaxScans:               100,
		MaxDepth:               64,
		MaxSubscriptions:       1024,
		URLLifetime:            6 * time.Hour,
		MaxURLLifetime:         7 * 24 * time.Hour,
		QueryTimeout:           30 * time.Second,
	}
}

// Validate names the first flag whose value cannot work.
func (l Limits) Validate() error {
	for _, flag := range []struct {
		name         string
		value, least int64
	}{
		{"inline-max-bytes", l.InlineMaxBytes, 0},
		{"inline-ceiling-bytes", l.InlineCeilingBytes, 0},
		{"max-response-inline-bytes", l.MaxResponseInlineBytes, 0},
		{"max-response-bytes", l.MaxResponseBytes, 1},
		{"max-body-bytes", l.MaxBodyBytes, 1},
		{"max-page-size", int64(l.MaxPageSize), 1},
		{"max-take-keys", int64(l.MaxTakeKeys), 1},
		{"max-fields", l.MaxFields, 1},
		{"max-selections", int64(l.MaxSelections), 1},
		{"max-scans", l.MaxScans, 0},
		{"max-depth", int64(l.MaxDepth), 1},
		{"max-subscriptions", l.MaxSubscriptions, 0},
	} {
		if flag.value < flag.least {
			return fmt.Errorf("--%s must be at least %d", flag.name, flag.least)
		}
	}
	switch {
	case l.URLLifetime < time.Second:
		return errors.New("--url-lifetime must be at least 1s")
	case l.MaxURLLifetime < time.Second:
		return errors.New("--max-url-lifetime must be at least 1s")
	case l.QueryTimeout <= 0:
		return errors.New("--query-timeout must be above 0")
	}
	return nil
}

// InlineCeiling is the most that inlineMaxBytes may ask, which is never less than a query gets unasked.
func (l Limits) InlineCeiling() int64 { return max(l.InlineCeilingBytes, l.InlineMaxBytes) }

// DefaultURLLifetime is the lifetime of a URL that asks for none, which is never more than it could ask for.
func (l Limits) DefaultURLLifetime() time.Duration { return min(l.URLLifetime, l.MaxURLLifetime) }

// Exceeded is the error for going past the limit that flag sets.
func Exceeded(flag, format string, args ...any) *errcode.Error {
	return errcode.New(errcode.LimitExceeded, "%s (limit --%s)", fmt.Sprintf(format, args...), flag).With("limit", flag)
}

// CheckFirst refuses a page size that is negative or too large.
func (l Limits) CheckFirst(first int) error { return l.CheckPageSize("first", first) }

// CheckPageSize is CheckFirst for an argument of any name.
func (l Limits) CheckPageSize(argument string, size int) error {
	switch {
	case size < 0:
		return errcode.New(errcode.BadInput, "%s must not be negative", argument)
	case size > l.MaxPageSize:
		return Exceeded("max-page-size", "%s is %d, and may be at most %d; ask for the rest in further pages", argument, size, l.MaxPageSize)
	}
	return nil
}

// TooManyFields is the error for a query that resolves more than MaxFields.
func (l Limits) TooManyFields() error {
	return Exceeded("max-fields", "the query would resolve more than %d fields; ask for fewer rows, fields or aliases", l.MaxFields)
}

// TooManyScans is the error for a query that has more than MaxScans.
func (l Limits) TooManyScans() error {
	return Exceeded("max-scans", "the query would scan a table more than %d times; send it in parts", l.MaxScans)
}

// TooDeep is the error for something that is nested more than MaxDepth.
func (l Limits) TooDeep(what string) error {
	return Exceeded("max-depth", "%s is nested more than %d deep", what, l.MaxDepth)
}
