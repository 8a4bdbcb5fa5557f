package builder

import "sync"

// Account is the part of lance.ReleasingMeter that concerns memory.
type Account interface {
	Reserve(bytes int64) error
	Release(bytes int64)
}

// Reservation is what one call has reserved from an Account. It reserves ahead of need, because an
// Account may make each request wait. It is safe for concurrent use, and a nil one does nothing.
type Reservation struct {
	account Account

	mutex          sync.Mutex
	reserved, used int64
	refused        error
}

// NewReservation returns nil for a meter that is no Account.
func NewReservation(meter any) *Reservation {
	if account, ok := meter.(Account); ok {
		return &Reservation{account: account}
	}
	return nil
}

// A reservation that runs out grows by half of itself, within these bounds, or else by what is needed.
const minStep, maxStep = 16 << 10, 8 << 20

// Use accounts for memory that is about to be taken. After one refusal it always fails.
func (r *Reservation) Use(bytes int64) error {
	if r == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if missing := r.used + bytes - r.reserved; missing > 0 {
		r.reserve(max(missing, min(r.reserved/2, maxStep), minStep))
	}
	if r.refused == nil {
		r.used += bytes
	}
	return r.refused
}

func (r *Reservation) reserve(bytes int64) {
	if r.refused == nil {
		if r.refused = r.account.Reserve(bytes); r.refused == nil {
			r.reserved += bytes
		}
	}
}

// Free undoes Use. The bytes stay reserved for the rest of the call.
func (r *Reservation) Free(bytes int64) {
	if r != nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.used -= bytes
	}
}

// Expect reserves in one request what several calls of Use are about to need.
func (r *Reservation) Expect(bytes int64) error {
	if r == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if missing := r.used + bytes - r.reserved; missing > 0 {
		r.reserve(missing)
	}
	return r.refused
}

// Split moves bytes that were expected to a reservation of their own.
func (r *Reservation) Split(bytes int64) *Reservation {
	if r == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	bytes = min(bytes, r.reserved-r.used)
	r.reserved -= bytes
	return &Reservation{account: r.account, reserved: bytes}
}

// Keep releases all but bytes.
func (r *Reservation) Keep(bytes int64) {
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if surplus := r.reserved - bytes; surplus > 0 {
		r.account.Release(surplus)
		r.reserved = bytes
	}
	r.used = r.reserved
}

// Release releases everything. It may be called again.
func (r *Reservation) Release() { r.Keep(0) }
