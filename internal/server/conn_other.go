//go:build !linux

package server

func (*patientConn) sendAhead([]byte) (queued int) { return 0 }
