package buckettest

import (
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A Fault is what the proxy does to one request.
type Fault int

// The faults.
const (
	None        Fault = iota
	ServerError       // 503
	Throttle          // 429
	Deny              // 403
	Reset             // the connection is reset before any answer
	ShortBody         // the connection closes after half of the promised body
	EmptyBody         // the right status, and a well-formed body of no bytes
	Hang              // no answer, until the client leaves
	StallBody         // half of the body, then nothing until the client leaves
	IgnoreRange       // the whole object, with status 200
)

// Request is one that the proxy saw.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Fault  Fault
}

// Proxy stands between a client and a store, on loopback.
type Proxy struct {
	URL string

	origin    *url.URL
	transport *http.Transport

	mu          sync.Mutex
	choose      func(*http.Request) Fault
	requests    []Request
	connections int
	waiting     int
	mostWaiting int
	delay       time.Duration
	wave        *wave
	roundTrips  int
}

// A wave is the requests that are held together, and so did not depend on each other's answers.
type wave struct {
	released chan struct{}
	timer    *time.Timer
}

// NewProxy forwards to origin until the test ends.
func NewProxy(t testing.TB, origin string) *Proxy {
	t.Helper()
	target, err := url.Parse(origin)
	check(t, err)
	p := &Proxy{origin: target, transport: &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 2 * time.Second, DisableCompression: true}}
	t.Cleanup(p.transport.CloseIdleConnections)
	p.URL = p.listen(t)
	return p
}

// listen gives the proxy one more origin.
func (p *Proxy) listen(t testing.TB) string {
	front := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.locked(func() { p.connections++ })
		}
	}
	front.Start()
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	return front.URL
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// Inject has choose pick each request's fault, one call at a time. Nil ends the faults.
func (p *Proxy) Inject(choose func(*http.Request) Fault) { p.locked(func() { p.choose = choose }) }

// Always gives every request the same fault.
func Always(fault Fault) func(*http.Request) Fault {
	return func(*http.Request) Fault { return fault }
}

// First gives the next requests these faults in turn, and the rest none.
func First(faults ...Fault) func(*http.Request) Fault {
	return func(*http.Request) (fault Fault) {
		if len(faults) > 0 {
			fault, faults = faults[0], faults[1:]
		}
		return fault
	}
}

// Flaky fails one request in n, by a seeded choice of a 5xx, a reset or a short body.
func Flaky(n int) func(*http.Request) Fault {
	random := rand.New(rand.NewPCG(1, 2))
	return func(*http.Request) Fault {
		if random.IntN(n) > 0 {
			return None
		}
		return []Fault{ServerError, Reset, ShortBody}[random.IntN(3)]
	}
}

// Delay holds every request for at least d: until none has arrived for that long. Requests that
// were sent in parallel thus leave together, and count as one of RoundTrips.
func (p *Proxy) Delay(d time.Duration) { p.locked(func() { p.delay = d }) }

// RoundTrips counts the sequential round trips since Forget, while Delay was set.
func (p *Proxy) RoundTrips() (n int) {
	p.locked(func() { n = p.roundTrips })
	return n
}

// Requests lists what arrived since Forget.
func (p *Proxy) Requests() (requests []Request) {
	p.locked(func() { requests = slices.Clone(p.requests) })
	return requests
}

// Connections counts those accepted since Forget.
func (p *Proxy) Connections() (n int) {
	p.locked(func() { n = p.connections })
	return n
}

// MostDelayed is the most requests that Delay held at once since Forget.
func (p *Proxy) MostDelayed() (n int) {
	p.locked(func() { n = p.mostWaiting })
	return n
}

// Forget zeroes the counts.
func (p *Proxy) Forget() {
	p.locked(func() { p.requests, p.connections, p.mostWaiting, p.roundTrips = nil, 0, 0, 0 })
}

func (p *Proxy) admit(r *http.Request) (fault Fault, held *wave) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.choose != nil {
		fault = p.choose(r)
	}
	p.requests = append(p.requests, Request{Method: r.Method, URL: r.URL, Header: r.Header.Clone(), Fault: fault})
	if p.delay == 0 {
		return fault, nil
	}
	if p.wave == nil || !p.wave.timer.Stop() {
		released := make(chan struct{})
		p.wave = &wave{released: released, timer: time.AfterFunc(p.delay, func() { close(released) })}
		p.roundTrips++
		p.waiting = 0
	} else {
		p.wave.timer.Reset(p.delay)
	}
	p.waiting++
	p.mostWaiting = max(p.mostWaiting, p.waiting)
	return fault, p.wave
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	fault, held := p.admit(r)
	if held != nil {
		<-held.released
	}
	switch fault {
	case ServerError:
		writeError(w, http.StatusServiceUnavailable, "ServiceUnavailable")
	case Throttle:
		writeError(w, http.StatusTooManyRequests, "SlowDown")
	case Deny:
		writeError(w, http.StatusForbidden, "AccessDenied")
	case Reset:
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			if tcp, ok := conn.(*net.TCPConn); ok {
				_ = tcp.SetLinger(0)
			}
			_ = conn.Close()
		}
	case Hang:
		<-r.Context().Done()
	default:
		p.forward(w, r, fault)
	}
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, fault Fault) {
	// The Host header stays, since signatures cover it.
	out := r.Clone(r.Context())
	out.RequestURI, out.URL.Scheme, out.URL.Host = "", p.origin.Scheme, p.origin.Host
	if fault == IgnoreRange {
		out.Header.Del("Range")
	}
	response, err := p.transport.RoundTrip(out)
	if err != nil {
		writeError(w, http.StatusBadGateway, "BadGateway")
		return
	}
	defer func() { _ = response.Body.Close() }()
	maps.Copy(w.Header(), response.Header)
	if fault == None || fault == IgnoreRange || r.Method == http.MethodHead {
		w.WriteHeader(response.StatusCode)
		if _, err := io.Copy(w, response.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
		return
	}
	body, _ := io.ReadAll(response.Body)
	if fault == EmptyBody {
		body = nil
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(body[:len(body)/2])
	_ = http.NewResponseController(w).Flush()
	if fault == StallBody {
		<-r.Context().Done()
	}
	if len(body) > 0 {
		panic(http.ErrAbortHandler)
	}
}
