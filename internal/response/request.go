// Package response answers a query in three steps.
//
//  1. Compile. gqlgen runs the resolvers. One that yields rows returns a Field, whose selection has been compiled
//     into a writer and a list of the columns and blobs that it needs. gqlgen writes an outline of the response,
//     with a mark in the place of each Field.
//  2. Load. Every key is now known, so the request's dataloaders are dispatched in waves: the rows, the rows that
//     their relations lead to, and then the payloads and heads of the blobs of them all.
//  3. Write. The outline is copied, and at each mark a writer appends its rows. gqlgen would spend microseconds
//     on each of their fields, so the writers follow its rules for errors and nulls themselves.
package response

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/base/pool"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/internal/typed"
)

// Config is what all requests share.
type Config struct {
	query.Config
	Signer *signing.Signer
	// Pictures says what the server can render.
	Pictures picture.Settings
	Hooks    cost.Hooks
}

// Client is what a transport knows of the other end.
type Client struct {
	// BaseURL is where the client reaches this server. Without one, no URL is issued.
	BaseURL string
	// ReplyCopies is how many copies of a reply the transport makes in order to send it.
	ReplyCopies int
	User        role.User
}

// Request is the state of one response: to a query, or to one event of a subscription.
type Request struct {
	// Tx opens the request's tables.
	Tx *query.Tx
	// Typed is the schema of a request to /graphql/typed, which sets it before any resolver runs.
	Typed *typed.Schema

	*Config
	client   Client
	meter    *cost.Meter
	deadline time.Time
	cancel   context.CancelFunc

	fieldCount, byteCount, errorCount atomic.Int64
	failure                           atomic.Pointer[error]

	mu       sync.Mutex
	expiries map[time.Duration]time.Time

	// The rest belongs to the goroutine that called Run, once the resolvers have returned.
	fields    []*Field // in the order of their marks
	externals map[blobKey]sizedBlob
	inlined   int64
	// privateReads and privateBytes are left out of the cost.
	privateReads, privateBytes int64
	errors                     gqlerror.List
}

type requestKey struct{}

// RequestOf returns the request whose resolver was given ctx, or nil. gqlgen passes resolvers nothing else.
func RequestOf(ctx context.Context) *Request {
	q, _ := ctx.Value(requestKey{}).(*Request)
	return q
}

// Run answers one query, of which compile is the first step. The response's memory stays reserved until
// the caller has sent it, and calls done.
func Run(ctx context.Context, config *Config, client Client, compile graphql.ResponseHandler) (_ *graphql.Response, done func()) {
	q := &Request{Tx: query.Begin(config.Config, client.User), Config: config, client: client, deadline: time.Now().Add(config.Limits.QueryTimeout)}
	ctx, q.cancel = context.WithCancel(ctx)
	defer q.cancel()
	// Waiting for a turn, or for memory, ends at the deadline too.
	limited, cancel := context.WithDeadline(ctx, q.deadline)
	defer cancel()
	_, meter, err := cost.Start(limited, config.Hooks)
	if err != nil {
		return Refusal(PresentError(ctx, err)), func() {}
	}
	q.meter = meter

	response, pooled := q.answer(context.WithValue(meter.Context(ctx), requestKey{}, q), compile)
	replyBytes := int64(max(cap(pooled), len(response.Data)) + client.ReplyCopies*len(response.Data))
	if err := meter.Refusal(); err != nil && errcode.Of(err) == errcode.Unavailable {
		q.Fail(err)
	}
	if failure := q.failure.Load(); failure != nil {
		pool.Put(pooled)
		response, pooled, replyBytes = Refusal(present(q, &gqlerror.Error{Err: *failure})), nil, 0
	}
	report := meter.Report()
	report.Reads, report.BytesRead = report.Reads-q.privateReads, report.BytesRead-q.privateBytes
	response.Extensions = map[string]any{"cost": report}
	meter.Retain(replyBytes)
	return response, func() {
		pool.Put(pooled)
		meter.Finish()
	}
}

// maxLoadGrace bounds the time that loading gets past the deadline. It starts only when the slowest resolver has
// returned, and the fields that were found in time must not be lost because another timed out.
const maxLoadGrace = 5 * time.Second

// answer runs the three steps. The response's data is in pooled, if that is not nil.
func (q *Request) answer(ctx context.Context, compile graphql.ResponseHandler) (response *graphql.Response, pooled []byte) {
	defer func() {
		if panicked := recover(); panicked != nil {
			q.Fail(Recover(ctx, panicked))
			response = new(graphql.Response)
		}
	}()
	compileCtx, cancel := context.WithDeadline(ctx, q.deadline)
	defer cancel()
	if q.finding(func() { response = compile(compileCtx) }); response == nil { // gqlgen does not start once the time is up
		q.Fail(compileCtx.Err())
		return new(graphql.Response), nil
	}
	if len(q.fields) > 0 && !q.hasFailed() {
		loadCtx, cancel := context.WithTimeout(ctx, max(time.Until(q.deadline), min(q.Limits.QueryTimeout, maxLoadGrace)))
		defer cancel()
		q.load(loadCtx)

		pooled = q.write(ctx, response.Data)
		response.Data, response.Errors = pooled, append(response.Errors, q.errors...)
	}
	if copies := q.client.ReplyCopies; copies > 0 && !q.hasFailed() {
		q.failOn(q.meter.Reserve(int64(copies * len(response.Data))))
	}
	return response, pooled
}

// finding runs a step that looks for rows. A role is not told what it read, since the size of an index's entry would
// show which values the hidden rows have.
func (q *Request) finding(step func()) {
	if q.client.User.Role == nil {
		step()
		return
	}
	before := q.meter.Report()
	step()
	after := q.meter.Report()
	q.privateReads, q.privateBytes = q.privateReads+after.Reads-before.Reads, q.privateBytes+after.BytesRead-before.BytesRead
}

// Refusal is the response to a query that did not run.
func Refusal(errs ...*gqlerror.Error) *graphql.Response {
	return &graphql.Response{Errors: errs, Extensions: map[string]any{"cost": cost.Report{Indices: []string{}}}}
}

// Fail stops the query. Its response will hold the first such error, and no data.
func (q *Request) Fail(err error) {
	q.failure.CompareAndSwap(nil, &err)
	q.cancel()
}

func (q *Request) failOn(err error) {
	if err != nil {
		q.Fail(err)
	}
}

func (q *Request) hasFailed() bool { return q.failure.Load() != nil }

// count adds fields resolved and bytes written, and fails the query if either is past its limit. It returns the fields so far.
func (q *Request) count(fields, bytes int) int64 {
	total := q.fieldCount.Add(int64(fields))
	if total > q.Limits.MaxFields {
		q.Fail(q.Limits.TooManyFields())
	}
	if q.byteCount.Add(int64(bytes)) > q.Limits.MaxResponseBytes {
		q.Fail(q.tooManyBytes())
	}
	return total
}

func (q *Request) tooManyBytes() error {
	return limits.Exceeded("max-response-bytes",
		"the response would be more than %d bytes; ask for fewer rows or columns, or use exportUrl", q.Limits.MaxResponseBytes)
}

// inline takes bytes from the response's budget for blobs and binary.
func (q *Request) inline(bytes int64) error {
	if bytes > q.Limits.MaxResponseInlineBytes-q.inlined {
		return limits.Exceeded("max-response-inline-bytes",
			"the response would inline more than %d bytes; fetch this value from its url, or ask for fewer rows", q.Limits.MaxResponseInlineBytes)
	}
	q.inlined += bytes
	return nil
}

// BaseURL is what the request's signed URLs start with. Where nothing serves URLs, the error says so.
func (q *Request) BaseURL() (string, error) {
	if q.client.BaseURL == "" {
		return "", errcode.New(errcode.Unsupported,
			"`lanceql query` serves no URLs: pass the --signing-key and --public-url of a running server, or select base64")
	}
	return q.client.BaseURL, nil
}
