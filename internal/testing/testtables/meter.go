package testtables

import (
	"context"
	"sync"
	"testing"

	"github.com/lanceql/lanceql/lance"
)

// Usage is what a Meter was told.
type Usage struct {
	Reads, ReadBytes int64
	// Reservations counts the calls of Reserve.
	Reservations, Held, Peak int64
}

// Meter is a lance.ReleasingMeter that keeps count, and fails the test if more is released than is held.
type Meter struct {
	// Refuse, if set, is asked about each reservation.
	Refuse func(before Usage, bytes int64) error

	t     testing.TB
	mutex sync.Mutex
	usage Usage
}

// Metered returns the test's context with a new Meter.
func Metered(t testing.TB) (context.Context, *Meter) {
	m := &Meter{t: t}
	return lance.WithMeter(t.Context(), m), m
}

// Usage returns the counts so far.
func (m *Meter) Usage() Usage {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.usage
}

// Read implements lance.Meter.
func (m *Meter) Read(bytes int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.usage.Reads++
	m.usage.ReadBytes += bytes
}

// Reserve implements lance.Meter.
func (m *Meter) Reserve(bytes int64) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	before := m.usage
	if m.usage.Reservations++; m.Refuse != nil {
		if err := m.Refuse(before, bytes); err != nil {
			return err
		}
	}
	m.usage.Held += bytes
	m.usage.Peak = max(m.usage.Peak, m.usage.Held)
	return nil
}

// Release implements lance.ReleasingMeter.
func (m *Meter) Release(bytes int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if bytes <= 0 || bytes > m.usage.Held {
		m.t.Errorf("%d bytes are released where %d are held", bytes, m.usage.Held)
	}
	m.usage.Held -= bytes
}
