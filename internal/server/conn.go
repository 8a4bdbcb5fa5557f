package server

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

// stallListener accepts connections that drop a client which has stopped reading, and never one that is just slow.
// http.Server's WriteTimeout cannot tell them apart, and would cut off a long download.
type stallListener struct {
	*net.TCPListener
	timeout time.Duration
}

func (l stallListener) Accept() (net.Conn, error) {
	c, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &stallConn{TCPConn: c, timeout: l.timeout}, nil
}

// stallConn fails a write that has made no progress for its timeout.
type stallConn struct {
	*net.TCPConn
	timeout time.Duration
	// deadline is the one that a handler asked for, in Unix nanoseconds; 0 for none.
	deadline atomic.Int64
	// moreFollows says that the next write can wait for the one after it.
	moreFollows bool
	// downloads counts the local downloads that the latest requests were.
	downloads int
	// unread was received before the connection changed hands.
	unread []byte
}

func (c *stallConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

func (c *stallConn) SetWriteDeadline(t time.Time) error {
	if t.IsZero() {
		c.deadline.Store(0)
		return nil
	}
	c.deadline.Store(t.UnixNano())
	if time.Until(t) > c.timeout {
		return nil // A blocked write wakes, and sees the new deadline, before it is due.
	}
	return c.TCPConn.SetWriteDeadline(t)
}

func (c *stallConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *stallConn) Write(p []byte) (int, error) {
	queued := 0
	if c.moreFollows {
		c.moreFollows = false
		if queued = c.sendAhead(p); queued == len(p) {
			return queued, nil
		}
	}
	written, err := c.writeWhileProgressing(func(done int64) (int64, error) {
		n, err := c.TCPConn.Write(p[queued:][done:])
		return int64(n), err
	})
	return queued + int(written), err
}

// fileWindow recognises what sendfile can send. Windows is left out: a TransmitFile that times out does not say how
// much it sent.
func fileWindow(r io.Reader) (file *os.File, part *io.LimitedReader, ok bool) {
	if part, ok = r.(*io.LimitedReader); !ok || part.N <= 0 || runtime.GOOS == "windows" {
		return nil, nil, false
	}
	file, ok = part.R.(*os.File)
	return file, part, ok
}

func (c *stallConn) ReadFrom(r io.Reader) (int64, error) {
	file, part, ok := fileWindow(r)
	if !ok {
		return io.Copy(struct{ io.Writer }{c}, r)
	}
	length := part.N
	return c.writeWhileProgressing(func(done int64) (int64, error) {
		// Where a file system has no sendfile, net copies instead, and a timeout leaves it having read more than it sent.
		if unsent := length - done - part.N; unsent > 0 {
			if _, err := file.Seek(-unsent, io.SeekCurrent); err != nil {
				return 0, err
			}
			part.N += unsent
		}
		return c.TCPConn.ReadFrom(part)
	})
}

// writeWhileProgressing repeats write, which is told how much is done, for as long as the client reads something
// within each timeout. It retries several times in that span, because the kernel wakes a writer only when much of
// its buffer is free.
func (c *stallConn) writeWhileProgressing(write func(done int64) (int64, error)) (done int64, err error) {
	now := time.Now()
	progressed := now
	for {
		until, final := now.Add(c.timeout/4), false
		if asked := c.deadline.Load(); asked != 0 && asked <= until.UnixNano() {
			until, final = time.Unix(0, asked), true
		}
		if err := c.TCPConn.SetWriteDeadline(until); err != nil {
			return done, err
		}
		n, err := write(done)
		done += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return done, err
		}
		if now = time.Now(); n > 0 {
			progressed = now
		}
		if final || now.Sub(progressed) >= c.timeout {
			_ = c.SetLinger(0) // the kernel would otherwise keep the unsent bytes after Close
			return done, err
		}
	}
}
