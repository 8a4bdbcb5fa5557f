//go:build !linux

package server

func (*stallConn) sendAhead([]byte) (queued int) { return 0 }
