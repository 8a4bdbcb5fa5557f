package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// wire is one connection, on which a test spells its requests itself.
type wire struct {
	t *testing.T
	net.Conn
	answers *bufio.Reader
}

func (s *running) dial(t *testing.T) *wire {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.address().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &wire{t, conn, bufio.NewReader(conn)}
}

func (s *running) spell(method, url string, headers ...string) string {
	return method + " " + strings.TrimPrefix(url, s.URL()) + " HTTP/1.1\r\nHost: localhost\r\n" + strings.Join(append(headers, "\r\n"), "\r\n")
}

func (w *wire) send(text string) {
	_, err := io.WriteString(w, text)
	must(w.t, err)
}

func (w *wire) receive(request string) reply {
	w.t.Helper()
	method, _, _ := strings.Cut(request, " ")
	response, err := http.ReadResponse(w.answers, &http.Request{Method: method})
	must(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(w.t, err)
	return reply{response.StatusCode, response.Header, body}
}

func (w *wire) ask(request string) reply {
	w.t.Helper()
	w.send(request)
	return w.receive(request)
}

// takenOver returns a connection that has asked for url often enough to be served without net/http's server.
func (s *running) takenOver(t *testing.T, url string) *wire {
	t.Helper()
	w := s.dial(t)
	for range downloadsBeforeTakeover + 1 {
		w.ask(s.spell("GET", url, "Range: bytes=0-0")).want(t, http.StatusPartialContent)
	}
	// net/http's server sorts the headers, and puts Date after them.
	w.send(s.spell("GET", url, "Range: bytes=0-0"))
	const start = "HTTP/1.1 206 Partial Content\r\nDate: "
	if head, err := w.answers.Peek(len(start)); string(head) != start {
		t.Fatalf("the connection was not taken over: %q, %v", head, err)
	}
	w.receive("GET")
	return w
}

func TestTakenOverConnectionAnswersAsAnyOther(t *testing.T) {
	s := start(t, testtables.Dir(t))
	url := s.blobURL("blobs_v2", largeRow, "blob")
	plain, etag := s.spell("GET", url), get(t, url).header.Get("ETag")
	hidden := s.spell("GET", "/healthz") // a body that must not be taken for a request
	for _, request := range []string{
		plain,
		s.spell("GET", url+"?x=1", "Range: bytes=-100", "Origin: http://localhost:3000"),
		s.spell("GET", url, "If-None-Match: "+etag),
		s.spell("GET", url, `If-Match: "other"`),
		s.spell("GET", url, "Range: bytes=99999999-"),
		s.spell("GET", url, "Connection: close"),
		s.spell("GET", url, "Cookie: "+strings.Repeat("x", 2*maxDownloadHead)),
		s.spell("GET", url, fmt.Sprint("Content-Length: ", len(hidden))) + hidden,
		s.spell("GET", url, fmt.Sprint("Content-Length : ", len(hidden))) + hidden,
		s.spell("GET", url, "Transfer-Encoding: chunked") + "0\r\n\r\n",
		s.spell("GET", url, "Host: localhost"),
		s.spell("GET", url, "X: \x01"),
		s.spell("GET", url, "Expect: nothing"),
		s.spell("GET", url+"A"),
		s.spell("GET", "/healthz"),
		s.spell("HEAD", url),
		s.spell("POST", url),
		strings.Replace(plain, "Host: localhost", "Host: other.test", 1),
		strings.Replace(plain, "Host: localhost\r\n", "", 1),
		strings.Replace(plain, "HTTP/1.1", "HTTP/1.0", 1),
		strings.ReplaceAll(plain, "\r\n", "\n"),
	} {
		taken := s.takenOver(t, url)
		want, got := s.dial(t).ask(request), taken.ask(request)
		for _, r := range []reply{want, got} {
			r.header.Del("Date")
			r.header.Del("Cache-Control") // which counts down
			if r.status >= http.StatusBadRequest {
				r.header.Del("Content-Length")
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%.300q gave %d %v, want %d %v", request, got.status, got.header, want.status, want.header)
		}
		if got.status < http.StatusBadRequest && !strings.Contains(request, "close") && !strings.Contains(request, "1.0") {
			taken.ask(s.spell("GET", url, "Range: bytes=3-5")).wantBody(t, pattern(3, 3))
		}
	}
}

func TestPipelinedAndSplitRequestsSurviveChangingHands(t *testing.T) {
	s := start(t, testtables.Dir(t))
	url, w := s.blobURL("blobs_v2", largeRow, "blob"), s.dial(t)
	var requests []string
	for i := range 200 {
		if requests = append(requests, s.spell("GET", url, fmt.Sprintf("Range: bytes=%d-%d", i, i+9))); i%37 == 36 {
			requests[i] = s.spell("GET", "/healthz")
		}
	}
	last := s.spell("GET", url, "Range: bytes=0-1,5-6")
	go func() { _, _ = io.WriteString(w, strings.Join(requests, "")+last[:20]) }()
	for i := range requests {
		if r := w.receive("GET"); i%37 == 36 {
			r.wantBody(t, []byte("ok\n"))
		} else {
			r.wantBody(t, pattern(i, 10))
		}
	}
	w.send(last[20:])
	w.receive(last).want(t, http.StatusPartialContent)

	w = s.takenOver(t, url)
	if parts := w.ask(last).want(t, http.StatusPartialContent); strings.Count(string(parts.body), "Content-Range") != 2 {
		t.Errorf("%q", parts.body)
	}
	w.ask(requests[0]).wantBody(t, pattern(0, 10))
}

func TestTakenOverConnectionSeesThatItsFileHasGone(t *testing.T) {
	database := testtables.Copy(t, "blobs_v2")
	s := start(t, database)
	url := s.blobURL("blobs_v2", largeRow, "blob")
	w := s.takenOver(t, url)
	must(t, os.RemoveAll(database+"/blobs_v2.lance"))
	if r := w.ask(s.spell("GET", url)).want(t, http.StatusGone); r.code() != "GONE" {
		t.Errorf("%s", r.body)
	}
}

func TestShutdownWaitsForATakenOverDownloadAndNotForAnIdleOne(t *testing.T) {
	for _, timeout := range []time.Duration{time.Hour, time.Millisecond} {
		s, url, content := largeBlob(t, func(s *setup) { s.Settings.ShutdownTimeout = timeout })
		idle, busy := s.takenOver(t, url), s.takenOver(t, url)
		busy.send(s.spell("GET", url))
		_, err := busy.answers.Peek(1)
		must(t, err)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			s.stop()
		}()
		if _, err := idle.answers.ReadByte(); err == nil || os.IsTimeout(err) {
			t.Errorf("the idle connection gave %v", err)
		}
		if timeout == time.Hour {
			busy.receive("GET").wantBody(t, content)
		}
		<-stopped
		if rest, err := io.Copy(io.Discard, busy.answers); rest >= int64(len(content)) || os.IsTimeout(err) {
			t.Errorf("the download outlived the server by %d bytes (%v)", rest, err)
		}
	}
}
