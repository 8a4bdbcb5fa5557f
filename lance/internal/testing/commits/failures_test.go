package commits

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lanceql/lanceql/lance"
)

// A failure is what happens at one put or removal.
type failure string

const (
	refused    failure = "it fails"
	answerLost failure = "it is done, and the answer is lost"
	late       failure = "it fails, and is done before the next"
	full       failure = "it and all later puts fail"
	killed     failure = "it is done, and nothing after it"
)

// failingStore keeps files in memory, and fails at a step.
type failingStore struct {
	mu                sync.Mutex
	files             map[string][]byte
	steps, failAt     int
	failure           failure
	pending           func() error
	ignoresConditions bool
}

var errInjected = fmt.Errorf("injected: %w", lance.ErrUnavailable)

func (s *failingStore) isDead() bool { return s.failure == killed && s.steps >= s.failAt }

func (s *failingStore) step(isPut bool, do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil {
		_, s.pending = s.pending(), nil
	}
	if s.isDead() {
		return errInjected
	}
	s.steps++
	switch {
	case s.failure == full && isPut && s.steps >= s.failAt:
	case s.steps != s.failAt || s.failure == full:
		return do()
	case s.failure == late:
		s.pending = do
	case s.failure != refused:
		_ = do()
	}
	return errInjected
}

func (s *failingStore) Stat(_ context.Context, location string) (lance.FileInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, ok := s.files[location]
	if s.isDead() {
		return lance.FileInfo{}, errInjected
	} else if !ok {
		return lance.FileInfo{}, lance.ErrNotFound
	}
	return lance.FileInfo{Location: location, Size: int64(len(data)), Modified: time.Now().Truncate(time.Hour)}, nil
}

func (s *failingStore) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	info, err := s.Stat(ctx, location)
	if length < 0 {
		length = info.Size - offset
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(s.snapshot()[location]), offset, length)), err
}

func (s *failingStore) snapshot() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.files)
}

func (s *failingStore) List(ctx context.Context, dir string, _ bool) iter.Seq2[lance.FileInfo, error] {
	return func(yield func(lance.FileInfo, error) bool) {
		for _, location := range slices.Sorted(maps.Keys(s.snapshot())) {
			if strings.HasPrefix(location, dir+"/") && !yield(s.Stat(ctx, location)) {
				return
			}
		}
	}
}

func (s *failingStore) Remove(_ context.Context, location string) error {
	return s.step(false, func() error { delete(s.files, location); return nil })
}

type bufferedFile struct {
	bytes.Buffer
	close func() error
}

func (f *bufferedFile) Close() error { return f.close() }

func (s *failingStore) Create(ctx context.Context, location string) (io.WriteCloser, error) {
	file := &bufferedFile{}
	file.close = func() error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return s.step(true, func() error {
			if _, taken := s.files[location]; taken && !s.ignoresConditions {
				return lance.ErrExists
			}
			s.files[location] = file.Bytes()
			return nil
		})
	}
	return file, nil
}

func TestFailureAtEachStep(t *testing.T) {
	const location = "memory://bucket/t.lance"
	start := &failingStore{files: map[string][]byte{}}
	newSubject(t, location, start).start(t, lance.CreateOptions{StableRowIDs: true})
	for name, write := range map[string]func(*subject, *lance.Table) (*lance.Table, error){
		"append": func(s *subject, table *lance.Table) (*lance.Table, error) {
			return s.Append(t.Context(), table, rows(20, 5))
		},
		"add": func(s *subject, table *lance.Table) (*lance.Table, error) {
			return s.AddColumns(t.Context(), table, int64Field("x"))
		},
		"drop": func(s *subject, table *lance.Table) (*lance.Table, error) {
			return s.DropColumns(t.Context(), table, "note")
		},
		"fill": func(s *subject, table *lance.Table) (*lance.Table, error) {
			return s.fill(t.Context(), table, 0, every)
		},
	} {
		for _, failure := range []failure{refused, answerLost, late, full, killed} {
			for step, reached := 1, true; reached; step++ {
				t.Run(fmt.Sprintf("%s/%s/%d", name, failure, step), func(t *testing.T) {
					store := &failingStore{files: start.snapshot(), failAt: step, failure: failure}
					s := newSubject(t, location, store)
					_, err := write(s, s.open(t))
					if reached = store.steps >= step; store.pending != nil {
						_ = store.pending()
					}
					s = newSubject(t, location, &failingStore{files: store.files})
					table := s.open(t)
					committed, unknown := table.Version() == 3, strings.Contains(fmt.Sprint(err), "outcome of the commit is unknown")
					if table.Version() > 3 || committed != (err == nil) && !unknown || err != nil && !errors.Is(err, lance.ErrUnavailable) {
						t.Fatalf("the write gave %v, and the table is at version %d", err, table.Version())
					}
					if unknown && failure != killed && failure != full {
						t.Errorf("one failure left the outcome unknown: %v", err)
					}
					for file, data := range start.files {
						if !bytes.Equal(store.files[file], data) {
							t.Errorf("the committed file %s was changed", file)
						}
					}
					want := [2]int{20, 0}
					if whole, ok := map[string][2]int{"append": {25, 0}, "fill": {20, 10}}[name]; ok && committed {
						want = whole
					}
					if ids, filled := verify(t, table); [2]int{len(ids), filled} != want {
						t.Errorf("there are %d rows and %d values; want %v", len(ids), filled, want)
					}
					if name == "fill" {
						resume(t, s, store.files, committed)
					}
				})
			}
		}
	}
}

// resume finishes a fill, and requires that no batch with a checkpoint is computed again.
func resume(t *testing.T, s *subject, files map[string][]byte, committed bool) {
	want := 10
	for file := range files {
		if strings.Contains(file, "/_staged/") && !strings.Contains(file, "probe") && !strings.HasSuffix(file, ".stem") {
			want = max(0, want-4)
		}
	}
	if committed {
		want = 0
	}
	r, computed, err := s.stage(t.Context(), s.open(t), 0, every)
	check(t, err)
	if _, filled := verify(t, must(r.Commit(t.Context()))(t)); filled != 10 || computed != want {
		t.Errorf("a second run computed %d rows and left %d values; want %d and 10", computed, filled, want)
	}
}

func TestStoresThatCannotCommit(t *testing.T) {
	store := &failingStore{files: map[string][]byte{}, ignoresConditions: true}
	for location, part := range map[string]string{"s3://b/t": "conditional puts", "s3+ddb://b/t": "DynamoDB", "hf://datasets/a/b": "hf://"} {
		_, err := newSubject(t, location, store).Create(t.Context(), location, rows(0, 1), lance.CreateOptions{})
		wantError(t, err, lance.ErrUnsupported, part)
	}
	_, err := newSubject(t, "", struct{ lance.Store }{store}).Create(t.Context(), "gs://b/t", rows(0, 1), lance.CreateOptions{})
	wantError(t, err, lance.ErrUnsupported, "gs://")
	if len(store.files) > 0 {
		t.Errorf("files were left: %v", slices.Collect(maps.Keys(store.files)))
	}
}
