package server

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// For each request, net/http's server starts a goroutine to watch the connection, and copies and sorts the reply's
// headers. That costs half as much as sending a range of a local file, which needs neither. So a connection that asks
// for nothing else, as a player's does, is taken from that server, and given back at its first other request.
// net/http still parses each request, and the same handlers answer it.

const (
	// downloadsBeforeTakeover keeps a proxy's connection, which mixes routes, from changing hands all the time.
	downloadsBeforeTakeover = 4
	// maxDownloadHead is the buffer of a connection that was taken over. A longer request is given back.
	maxDownloadHead = 4 << 10
)

// serveConn is the handler of net/http's server.
func (s *Server) serveConn(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(*stallConn)
	if conn.downloads++; !s.isLocalDownload(r) {
		conn.downloads = 0
	}
	if conn.downloads < downloadsBeforeTakeover {
		s.ServeHTTP(w, r)
		return
	}
	s.hijacked.Add(1)
	defer s.hijacked.Done()
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	conn.unread, conn.downloads = append(bytes.Clone(ahead), conn.unread...), 0

	givenBack := false
	defer func() {
		if !givenBack {
			_ = conn.Close()
		}
	}()
	if s.serveDownloads(conn, r) {
		givenBack = s.returned.add(conn)
	}
}

// isLocalDownload reports whether r has no body, keeps its connection, and is known to be answered from a local file.
// Such an answer waits for nothing but its client, so nothing need watch for the client leaving.
func (s *Server) isLocalDownload(r *http.Request) bool {
	if r.Method != http.MethodGet || r.Proto != "HTTP/1.1" || r.Close || r.Body != http.NoBody ||
		r.Header["Expect"] != nil || r.Header["Upgrade"] != nil {
		return false
	}
	found, r := s.route(r)
	return found == s.routes.blobs && s.blobs.IsLocalFile(r.URL.Path)
}

// serveDownloads answers first and the local downloads that follow it. It reports whether another request has begun,
// which it leaves unread.
func (s *Server) serveDownloads(conn *stallConn, first *http.Request) (more bool) {
	defer context.AfterFunc(s.draining, func() { _ = conn.SetReadDeadline(time.Now()) })()
	defer context.AfterFunc(s.stopped, func() { _ = conn.Close() })()
	w, parser := newDirectWriter(conn), newHeadParser()
	buffer := make([]byte, maxDownloadHead)
	for r := first; ; {
		s.ServeHTTP(w, r)
		// The deadline is set before the look at draining, which would otherwise be missed in between.
		if !w.finish() || conn.SetReadDeadline(time.Now().Add(idleTimeout)) != nil || s.draining.Err() != nil {
			return false
		}
		if len(conn.unread) == 0 {
			n, err := conn.Read(buffer)
			if err != nil {
				return false
			}
			conn.unread = buffer[:n]
		}
		next, length := parser.parse(conn.unread)
		// The server has checked the first request's Host, and does not accept every one that parses.
		if next == nil || next.Host != first.Host || !s.isLocalDownload(next) {
			return true
		}
		conn.unread, next.RemoteAddr = conn.unread[length:], first.RemoteAddr
		r = next.WithContext(first.Context())
	}
}

// headParser parses requests from memory.
type headParser struct {
	source bytes.Reader
	lines  *bufio.Reader
}

func newHeadParser() *headParser {
	return &headParser{lines: bufio.NewReaderSize(nil, maxDownloadHead)}
}

// parse returns the request whose head data starts with, and that head's length. It returns nil for one that is not
// whole, or is in any way odd: what to make of those is for net/http's server to say.
func (p *headParser) parse(data []byte) (*http.Request, int) {
	end := bytes.Index(data, []byte("\r\n\r\n"))
	if end < 0 || !bytes.HasPrefix(data, []byte("GET /")) {
		return nil, 0
	}
	p.source.Reset(data[:end+4])
	p.lines.Reset(&p.source)
	r, err := http.ReadRequest(p.lines)
	if err != nil || r.Host == "" || p.source.Len()+p.lines.Buffered() > 0 {
		return nil, 0
	}
	for name := range r.Header {
		if strings.Contains(name, " ") { // as in "Content-Length : 5", which the parser lets through
			return nil, 0
		}
	}
	return r, end + 4
}

// returnedConns is the listener from which net/http's server accepts the connections that are given back.
type returnedConns struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newReturnedConns(addr net.Addr) *returnedConns {
	closed := make(chan struct{})
	return &returnedConns{addr, make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

// add reports whether the server took the connection.
func (l *returnedConns) add(conn net.Conn) bool {
	select {
	case l.conns <- conn:
		return true
	case <-l.closed:
		return false
	}
}

func (l *returnedConns) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *returnedConns) Addr() net.Addr { return l.addr }

func (l *returnedConns) Close() error {
	l.close()
	return nil
}
