//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// An httpJob's inputs are whole requests as they go on the wire, so that sending one costs a write.
type httpJob struct {
	Port        int `json:"port"`
	Connections int `json:"connections"`
	// RangeBytes, if set, is the length that each answer must have, with status 206. Otherwise
	// answers are GraphQL's, and must have status 200 and no errors.
	RangeBytes int `json:"range_bytes"`
	// Discard has the kernel drop a range's bytes instead of copying them to us.
	Discard bool `json:"discard"`
	// Download makes each exchange go on to fetch the URL in the answer, and read it to its end.
	Download bool `json:"download"`
}

// patience is how long after a round's end an answer may take.
const patience = time.Minute

const downloadBufferBytes = 256 << 10

func generateLoad(ctx context.Context, j job) (result, error) {
	var texts []string
	if err := json.Unmarshal(j.Inputs, &texts); err != nil {
		return result{}, err
	}
	requests := make([][]byte, len(texts))
	for i, text := range texts {
		requests[i] = []byte(text)
	}
	// Threads that spin in search of work would take the servers' processors.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(runtime.NumCPU()/2, 1)))

	clients := make([]*client, j.Connections)
	for i := range clients {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(j.Port))
		if err != nil {
			return result{}, err
		}
		defer func() { _ = conn.Close() }()
		clients[i] = &client{httpJob: j.httpJob, conn: conn, reader: bufio.NewReader(conn)}
	}
	return timed(j, func(deadline time.Time) ([]float64, error) {
		var group errgroup.Group
		var next atomic.Int64
		latencies := make([][]float64, len(clients))
		// One buffer serves all, and so stays in the processor's cache. Its contents are never looked at.
		sink := make([]byte, cmp.Or(j.RangeBytes, downloadBufferBytes))
		for n, c := range clients {
			c.sink = sink
			group.Go(func() error {
				err := c.conn.SetDeadline(deadline.Add(patience))
				for i := next.Add(1) - 1; err == nil && i < int64(len(requests)); i = next.Add(1) - 1 {
					began := time.Now()
					err = c.exchange(requests[i])
					ended := time.Now()
					if latencies[n] = append(latencies[n], ended.Sub(began).Seconds()); ended.After(deadline) {
						break
					}
				}
				return err
			})
		}
		err := group.Wait()
		return slices.Concat(latencies...), err
	})
}

type client struct {
	httpJob
	conn   net.Conn
	reader *bufio.Reader
	body   bytes.Buffer
	sink   []byte
}

// exchange fails on any wrong answer, since errors are quick to serve and would flatter a server.
func (c *client) exchange(request []byte) error {
	if _, err := c.conn.Write(request); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // read to its end below, or the run ends
	if err != nil {
		return err
	}
	if c.RangeBytes > 0 {
		if response.StatusCode != http.StatusPartialContent || response.ContentLength != int64(c.RangeBytes) {
			return fmt.Errorf("a range got %s with %d bytes", response.Status, response.ContentLength)
		}
		if c.Discard {
			return c.discard(c.RangeBytes)
		}
		_, err = io.ReadFull(c.reader, c.sink)
		return err
	}
	c.body.Reset()
	if _, err := c.body.ReadFrom(response.Body); err != nil {
		return err
	}
	// The key "errors" comes before or after the data, and a search of all of it would cost as much as the read.
	body, edge := c.body.Bytes(), min(c.body.Len(), 2048)
	key := []byte(`"errors"`)
	if response.StatusCode != http.StatusOK || bytes.Contains(body[:edge], key) || bytes.Contains(body[len(body)-edge:], key) {
		return fmt.Errorf("a query got %s: %s", response.Status, body[:edge])
	}
	if c.Download {
		return c.download(body)
	}
	return nil
}

var firstURL = regexp.MustCompile(`http://[^"]+`)

// download reads the export or picture that a reply names. The server ends a failed export without its last chunk, which is an error here.
func (c *client) download(reply []byte) error {
	address, err := url.Parse(string(firstURL.Find(reply)))
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(c.conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", address.RequestURI(), address.Host); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // read to its end below, or the run ends
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("a download got %s", response.Status)
	}
	for err == nil {
		_, err = response.Body.Read(c.sink)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// discard drops n bytes with MSG_TRUNC, with which Linux takes them off a TCP socket uncopied.
func (c *client) discard(n int) error {
	buffered, _ := c.reader.Discard(min(n, c.reader.Buffered()))
	n -= buffered
	socket, ok := c.conn.(syscall.Conn)
	if !ok {
		return errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		for n > 0 && failure == nil {
			switch got, _, err := syscall.Recvfrom(int(fd), c.sink[:n], syscall.MSG_TRUNC); {
			case errors.Is(err, syscall.EAGAIN):
				return false
			case errors.Is(err, syscall.EINTR):
			case err != nil:
				failure = err
			case got == 0:
				failure = io.ErrUnexpectedEOF
			default:
				n -= got
			}
		}
		return true
	})
	return errors.Join(err, failure)
}
