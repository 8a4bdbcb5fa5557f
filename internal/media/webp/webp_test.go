package webp_test

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	decoder "golang.org/x/image/webp"

	"github.com/lanceql/lanceql/internal/media/webp"
)

// scene has gradients, edges in all directions and grain, so that every mode is of use.
func scene(width, height, grain int, alpha func(x, y int) uint8) *image.NRGBA {
	m, random := image.NewNRGBA(image.Rect(0, 0, width, height)), rand.New(rand.NewPCG(1, 2))
	for y := range height {
		for x := range width {
			rings := int(math.Hypot(float64(x-90), float64(y-70))) / 9 % 2 * 90
			noise := random.IntN(grain + 1)
			m.SetNRGBA(x, y, color.NRGBA{uint8(min(x/3%90+rings+noise, 255)), uint8(min(y/3%90+rings+noise, 255)), uint8(min(40+rings+noise, 255)), alpha(x, y)})
		}
	}
	return m
}

func opaque(int, int) uint8 { return 255 }

// roundTrip gives the file's length, and the signal-to-noise ratio of its visible luma in decibels.
func roundTrip(t *testing.T, m *image.NRGBA, quality int) (int, float64) {
	t.Helper()
	file, err := webp.Encode(t.Context(), m, quality)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := decoder.Decode(bytes.NewReader(file))
	if err != nil || decoded.Bounds() != m.Rect {
		t.Fatalf("%v at quality %d: %v", m.Rect, quality, err)
	}
	planes, _ := decoded.(*image.YCbCr)
	if withAlpha, ok := decoded.(*image.NYCbCrA); ok {
		planes = &withAlpha.YCbCr
	}
	squared, count := 1e-9, 1.0
	for y := range m.Rect.Dy() {
		for x := range m.Rect.Dx() {
			want := m.NRGBAAt(x, y)
			if _, _, _, alpha := decoded.At(x, y).RGBA(); uint8(alpha>>8) != want.A {
				t.Fatalf("%v: alpha at (%d, %d) is %d, want %d", m.Rect, x, y, alpha>>8, want.A)
			}
			if want.A > 8 {
				luma := 16 + (0.299*float64(want.R)+0.587*float64(want.G)+0.114*float64(want.B))*219/255
				squared, count = squared+math.Pow(luma-float64(planes.YCbCrAt(x, y).Y), 2), count+1
			}
		}
	}
	return len(file), 10 * math.Log10(255*255*count/squared)
}

func TestHigherQualityIsLargerAndTruer(t *testing.T) {
	m, lastBytes := scene(301, 203, 12, opaque), 0
	for _, c := range []struct {
		quality  int
		decibels float64
	}{{1, 25}, {40, 32}, {80, 36}, {95, 44}, {100, 48}} {
		length, decibels := roundTrip(t, m, c.quality)
		if length <= lastBytes || decibels < c.decibels {
			t.Errorf("quality %d: %d bytes after %d, and %.1f dB", c.quality, length, lastBytes, decibels)
		}
		lastBytes = length
	}
}

func TestEverySizeAndKindOfTransparency(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	alphas := []func(x, y int) uint8{
		opaque,
		func(int, int) uint8 { return 0 },
		func(x, y int) uint8 { return uint8((x/7 + y/5) % 2 * 255) },
		func(x, y int) uint8 { return uint8(x + 2*y) },
		func(int, int) uint8 { return uint8(random.IntN(256)) },
		func(int, int) uint8 { return uint8(random.ExpFloat64() * 1.4) }, // so skewed that the codes must be shortened
	}
	for _, size := range []image.Point{{1, 1}, {1, 40}, {40, 1}, {16, 16}, {17, 33}, {400, 300}, {webp.MaxSide, 2}} {
		for i, alpha := range alphas {
			if _, decibels := roundTrip(t, scene(size.X, size.Y, 255*(i%2), alpha), 100); decibels < 45 {
				t.Errorf("%v with alpha %d: %.1f dB", size, i, decibels)
			}
		}
	}
}

func TestATransparentPictureIsAFractionOfItsPNG(t *testing.T) {
	m := scene(512, 512, 6, func(x, y int) uint8 {
		return uint8(min(max(200-math.Hypot(float64(x-256), float64(y-256)), 0)*64, 255))
	})
	var lossless bytes.Buffer
	if err := png.Encode(&lossless, m); err != nil {
		t.Fatal(err)
	}
	if length, _ := roundTrip(t, m, 80); length > lossless.Len()/8 {
		t.Errorf("%d bytes, and the PNG has %d", length, lossless.Len())
	}
}

func TestEncodeBytesCoversNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, side := range []int{8, 400} {
		m := image.NewNRGBA(image.Rect(0, 0, side, side))
		for i := range m.Pix {
			m.Pix[i] = uint8(random.Uint32())
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := webp.Encode(t.Context(), m, 100)
		runtime.ReadMemStats(&after)
		if allocated := int64(after.TotalAlloc - before.TotalAlloc); err != nil || allocated > webp.EncodeBytes(side, side) {
			t.Errorf("side %d: allocated %d, estimated %d: %v", side, allocated, webp.EncodeBytes(side, side), err)
		}
	}
}

func TestEncodeStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := webp.Encode(ctx, scene(64, 64, 0, opaque), 80); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
