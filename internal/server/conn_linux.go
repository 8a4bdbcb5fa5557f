package server

import "golang.org/x/sys/unix"

// sendAhead queues what it can of p without sending it, so that it shares a packet with the next write. It leaves
// waiting and errors to an ordinary write of the rest.
func (c *stallConn) sendAhead(p []byte) (queued int) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if n, err := unix.SendmsgN(int(fd), p, nil, nil, unix.MSG_MORE|unix.MSG_NOSIGNAL); err == nil {
				queued = n
			}
		})
	}
	return queued
}
