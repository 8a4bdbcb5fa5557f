package store

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// handleLifetime bounds how long a deleted file's space stays held, and how long a file that was
// replaced under its name goes unnoticed.
const handleLifetime = 5 * time.Second

// ErrChanged means that a file is no longer the one whose metadata was cached.
var ErrChanged = fault.New(fault.ErrUnavailable, "it changed while it was being read")

// handles bounds the open local files, closing the oldest first. It needs no reference counts: an
// os.File lets reads under way finish, and a later read opens the file again.
type handles struct {
	limit int

	mutex   sync.Mutex
	queue   []opened
	sweeper *time.Timer
}

type opened struct {
	file *os.File
	at   time.Time
	// location and info are set for a descriptor that a stream has finished with, and the next may borrow.
	location string
	info     fs.FileInfo
}

// borrow returns a descriptor that nothing else uses. One that was kept costs a stat in place of an open,
// and that stat shows at once if the file was deleted or replaced.
func (h *handles) borrow(location string) (*os.File, fs.FileInfo, error) {
	var kept opened
	h.mutex.Lock()
	for i := len(h.queue) - 1; i >= 0; i-- {
		if h.queue[i].location == location {
			kept = h.queue[i]
			h.queue = slices.Delete(h.queue, i, i+1)
			break
		}
	}
	h.mutex.Unlock()
	if kept.file != nil {
		if info, err := os.Stat(location); err == nil && os.SameFile(info, kept.info) && info.Mode() == kept.info.Mode() {
			return kept.file, info, nil
		}
		_ = kept.file.Close()
	}
	return openRegular(location)
}

func (h *handles) add(o opened) {
	h.mutex.Lock()
	o.at = time.Now()
	h.queue = append(h.queue, o)
	var oldest *os.File
	if len(h.queue) > h.limit {
		oldest, h.queue = h.queue[0].file, h.queue[1:]
	}
	h.scheduleSweep()
	h.mutex.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}

func (h *handles) scheduleSweep() {
	if h.sweeper == nil && len(h.queue) > 0 {
		h.sweeper = time.AfterFunc(handleLifetime/2, func() { h.closeOlderThan(handleLifetime / 2) })
	}
}

func (h *handles) closeOlderThan(age time.Duration) {
	h.mutex.Lock()
	n := 0
	for n < len(h.queue) && time.Since(h.queue[n].at) >= age {
		n++
	}
	old := h.queue[:n]
	h.queue = h.queue[n:]
	if h.sweeper != nil {
		h.sweeper.Stop()
		h.sweeper = nil
	}
	h.scheduleSweep()
	h.mutex.Unlock()
	for _, o := range old {
		_ = o.file.Close()
	}
}

// handle is one local file, opened again whenever handles has closed it.
type handle struct {
	location string
	size     int64
	modified time.Time
	owner    *handles
	current  atomic.Pointer[os.File]
}

func (h *handles) open(location string) (*handle, error) {
	file, info, err := openRegular(location)
	if err != nil {
		return nil, err
	}
	result := &handle{location: location, size: info.Size(), modified: info.ModTime(), owner: h}
	result.current.Store(file)
	h.add(opened{file: file})
	return result, nil
}

func (h *handle) readAt(p []byte, offset int64) error {
	_, err := h.current.Load().ReadAt(p, offset)
	if !errors.Is(err, os.ErrClosed) {
		return localError(err)
	}
	file, info, err := openRegular(h.location)
	if err != nil {
		return err
	}
	if info.Size() != h.size || !info.ModTime().Equal(h.modified) {
		_ = file.Close()
		return ErrChanged
	}
	// Read before the file joins the queue, where it could be closed again at once.
	_, err = file.ReadAt(p, offset)
	h.current.Store(file)
	h.owner.add(opened{file: file})
	return localError(err)
}
