package picture_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

type meter struct{ held, peak, limit int64 }

func (*meter) Read(int64)            {}
func (m *meter) Release(bytes int64) { m.held -= bytes }

func (m *meter) Reserve(bytes int64) error {
	if m.limit > 0 && m.held+bytes > m.limit {
		return errcode.New(errcode.LimitExceeded, "too much")
	}
	m.held += bytes
	m.peak = max(m.peak, m.held)
	return nil
}

// checkReservation compares what a thumbnail reserves with all that it allocates, garbage included.
func checkReservation(t *testing.T, name string, data []byte, spec picture.Spec) (reserved, allocated int64) {
	t.Helper()
	thumbnailer, m := picture.NewThumbnailer(picture.DefaultSettings()), new(meter)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := thumbnailer.Render(lance.WithMeter(t.Context(), m), original(name, data), spec)
	runtime.ReadMemStats(&after)
	allocated = int64(after.TotalAlloc - before.TotalAlloc)
	if err != nil || m.held != 0 {
		t.Errorf("%s: %d bytes are still reserved: %v", name, m.held, err)
	}
	return m.peak, allocated
}

func TestSmallPicturesReserveWhatTheyTake(t *testing.T) {
	for name, data := range fixtures(t) {
		for i, side := range []int{16, 60, 96, 90} {
			if reserved, allocated := checkReservation(t, name, data, picture.Spec{Width: side, Format: picture.Format(i)}); allocated > reserved {
				t.Errorf("%s at %d reserved %d bytes, and allocated %d", name, side, reserved, allocated)
			}
		}
	}
}

func TestEachFormatAndModeReservesWhatItTakes(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, "testdata/write_modes.py", folder)
	paths, _ := filepath.Glob(folder + "/*")
	if len(paths) < 25 {
		t.Fatalf("found only %d pictures", len(paths))
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name, side := filepath.Base(path), 32
		if strings.HasPrefix(name, "scaled") {
			side = 700
		}
		// The TIFF decoder leaves garbage behind each strip, which is never live at once.
		garbage := int64(0)
		if strings.Contains(name, "strips") {
			garbage = 4 << 20
		}
		if reserved, allocated := checkReservation(t, name, data, picture.Square(side)); allocated-garbage > reserved || reserved > 2*allocated+2<<20 {
			t.Errorf("%s reserved %d bytes, and allocated %d", name, reserved, allocated)
		}
	}
}

// noise is a PNG of 4 MB, which is longer than what is read ahead of the decoder.
func noise(t *testing.T) []byte {
	t.Helper()
	pixels := image.NewGray(image.Rect(0, 0, 2000, 2000))
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels.Pix)
	var data bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&data, pixels); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestALargeOriginalIsStreamed(t *testing.T) {
	data := noise(t)
	thumbnail := func(ctx context.Context, body io.Reader) error {
		_, err := picture.NewThumbnailer(picture.DefaultSettings()).Render(ctx, picture.Original{
			Key: "k", Size: int64(len(data)), OpenRange: func(context.Context, int64, int64) (io.ReadCloser, error) { return io.NopCloser(body), nil },
		}, picture.Square(32))
		return err
	}
	if _, allocated := checkReservation(t, "noise", data, picture.Square(32)); allocated > int64(len(data))*3/2 {
		t.Errorf("%d bytes were allocated for 4 MB of pixels", allocated)
	}

	half, failure := len(data)/2, errors.New("the store is down")
	if err := thumbnail(t.Context(), io.MultiReader(bytes.NewReader(data[:half]), iotest.ErrReader(failure))); !errors.Is(err, failure) {
		t.Errorf("a read that broke off gave %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	body := bytes.NewReader(data)
	err := thumbnail(ctx, readerFunc(func(p []byte) (int, error) {
		if body.Len() < half {
			cancel()
		}
		return body.Read(p)
	}))
	if !errors.Is(err, context.Canceled) || body.Len() < half/2 {
		t.Errorf("a cancelled decode left %d bytes unread: %v", body.Len(), err)
	}

	err = thumbnail(lance.WithMeter(t.Context(), &meter{limit: 3 << 20}), bytes.NewReader(data))
	if errcode.Of(err) != errcode.LimitExceeded || !strings.Contains(err.Error(), "2000×2000 PNG") {
		t.Errorf("a picture that does not fit gave %v", err)
	}
}
