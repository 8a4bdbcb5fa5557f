package picture_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/testing/testmedia"
)

// needsFFmpeg is true of the fixtures that write_rare.sh writes.
func needsFFmpeg(name string) bool {
	return slices.Contains([]string{".heic", ".avif", ".jxl"}, filepath.Ext(name)) || name == "run-length.bmp" || name == "lzma.tiff"
}

func someFixtures(t testing.TB, throughFFmpeg bool) map[string][]byte {
	t.Helper()
	files := testmedia.Files(t, "testdata/*.*")
	maps.DeleteFunc(files, func(name string, _ []byte) bool {
		return strings.HasPrefix(name, "write_") || needsFFmpeg(name) != throughFFmpeg
	})
	return files
}

func fixtures(t testing.TB) map[string][]byte { return someFixtures(t, false) }

func original(key string, data []byte) picture.Original {
	return picture.Original{Key: key, Size: int64(len(data)), OpenRange: func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data[offset : offset+length])), nil
	}}
}

// render decodes what a new Thumbnailer makes, and gives its format's name too.
func render(t *testing.T, settings picture.Settings, data []byte, spec picture.Spec) (image.Image, string) {
	t.Helper()
	made, err := picture.NewThumbnailer(settings).Render(t.Context(), original("k", data), spec)
	if err != nil {
		t.Fatal(err)
	}
	decoded, format, err := image.Decode(bytes.NewReader(made.Bytes))
	if err != nil || made.MIMEType != "image/"+format {
		t.Fatalf("thumbnail of type %s decodes as %q: %v", made.MIMEType, format, err)
	}
	return decoded, format
}

func thumbnailOf(t *testing.T, data []byte, side int) (image.Image, string) {
	t.Helper()
	return render(t, picture.DefaultSettings(), data, picture.Square(side))
}

// checkQuarters looks for the colours of write_pictures.py.
func checkQuarters(t *testing.T, name string, got image.Image, want image.Point) {
	t.Helper()
	if got.Bounds().Size() != want {
		t.Fatalf("size %v, want %v", got.Bounds().Size(), want)
	}
	quarters := []color.RGBA{{255, 0, 0, 255}, {0, 255, 0, 255}, {0, 0, 255, 255}, {0, 0, 0, 255}}
	if strings.Contains(name, "alpha") {
		quarters[3].A = 0
	}
	for i, quarter := range quarters {
		c := color.RGBAModel.Convert(got.At(want.X*(1+i%2*4)/6, want.Y*(1+i/2*4)/6)).(color.RGBA)
		if apart(c.R, quarter.R) || apart(c.G, quarter.G) || apart(c.B, quarter.B) || c.A != quarter.A {
			t.Errorf("quarter %d is %v, want %v", i, c, quarter)
		}
	}
}

func TestThumbnailsAreUprightAndTrueInColour(t *testing.T) {
	for name, data := range fixtures(t) {
		for side, want := range map[int]image.Point{30: {30, 20}, 60: {60, 40}, 500: {96, 64}} {
			t.Run(fmt.Sprint(name, "/", side), func(t *testing.T) {
				got, _ := thumbnailOf(t, data, side)
				checkQuarters(t, name, got, want)
			})
		}
	}
}

func apart(a, b uint8) bool { return max(a, b)-min(a, b) > 12 }

func TestThumbnailFormat(t *testing.T) {
	pictures := fixtures(t)
	for _, c := range []struct {
		name string
		side int
		want string
	}{{"plain.png", 48, "jpeg"}, {"plain.png", 96, "png"}, {"plain.jpg", 96, "jpeg"}, {"alpha.png", 48, "png"}} {
		if _, format := thumbnailOf(t, pictures[c.name], c.side); format != c.want {
			t.Errorf("%s at %d is %s, want %s", c.name, c.side, format, c.want)
		}
	}
}

func TestThinPictureKeepsOnePixel(t *testing.T) {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray16(image.Rect(0, 0, 5000, 2))); err != nil {
		t.Fatal(err)
	}
	if got, _ := thumbnailOf(t, data.Bytes(), 100); got.Bounds().Size() != image.Pt(100, 1) {
		t.Errorf("size %v", got.Bounds().Size())
	}
}

func TestRefusals(t *testing.T) {
	plain := fixtures(t)["plain.png"]
	vast := slices.Clone(plain)
	binary.BigEndian.PutUint64(vast[16:], 60_000<<32|60_000)
	unread := picture.Original{Key: "large", Size: 1 << 30}
	for _, c := range []struct {
		original picture.Original
		side     int
		code     errcode.Code
		message  string
	}{
		{original("vast", vast), 64, errcode.LimitExceeded, "60000×60000"},
		{unread, 64, errcode.LimitExceeded, "--thumbnail-max-input-bytes"},
		{original("cut", plain[:len(plain)/2]), 64, errcode.Unsupported, "PNG image cannot be decoded"},
		{original("text", []byte("hello")), 64, errcode.Unsupported, "it is text/plain"},
		{original("plain", plain), -1, errcode.BadInput, "from 1 to 4096"},
		{original("plain", plain), picture.MaxBoxSide + 1, errcode.BadInput, "from 1 to 4096"},
	} {
		_, err := picture.NewThumbnailer(picture.DefaultSettings()).Render(t.Context(), c.original, picture.Square(c.side))
		if errcode.Of(err) != c.code || !strings.Contains(fmt.Sprint(err), c.message) {
			t.Errorf("%s at %d: %v (%s)", c.original.Key, c.side, err, errcode.Of(err))
		}
	}
}

// gated counts its opens, which wait for the gate.
func gated(o picture.Original, opens *atomic.Int32, gate <-chan struct{}) picture.Original {
	open := o.OpenRange
	o.OpenRange = func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		opens.Add(1)
		select {
		case <-gate:
			return open(ctx, offset, length)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return o
}

func TestCallersShareOneReadAndOutliveTheFirst(t *testing.T) {
	data := fixtures(t)["plain.jpg"]
	synctest.Test(t, func(t *testing.T) {
		thumbnailer := picture.NewThumbnailer(picture.DefaultSettings())
		var opens atomic.Int32
		var callers sync.WaitGroup
		gate := make(chan struct{})
		o := gated(original("k", data), &opens, gate)
		first, leave := context.WithCancel(t.Context())
		callers.Go(func() {
			if _, err := thumbnailer.Render(first, o, picture.Square(32)); !errors.Is(err, context.Canceled) {
				t.Errorf("the caller that left got %v", err)
			}
		})
		synctest.Wait()
		for range 8 {
			callers.Go(func() {
				if _, err := thumbnailer.Render(t.Context(), o, picture.Square(32)); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		leave()
		synctest.Wait()
		close(gate)
		callers.Wait()
		if _, cached := thumbnailer.Cached("k", picture.Square(32)); !cached || opens.Load() != 2 {
			t.Errorf("cached: %v, after %d opens; want the abandoned one and one more", cached, opens.Load())
		}
	})
}

func TestInputsInMemoryAreBounded(t *testing.T) {
	data := fixtures(t)["plain.jpg"]
	synctest.Test(t, func(t *testing.T) {
		settings := picture.DefaultSettings()
		settings.ThumbnailMaxInputBytes, settings.ThumbnailDecodes = int64(len(data)), 2
		thumbnailer := picture.NewThumbnailer(settings)
		var opens atomic.Int32
		var callers sync.WaitGroup
		gate := make(chan struct{})
		for i := range 6 {
			callers.Go(func() {
				if _, err := thumbnailer.Render(t.Context(), gated(original(fmt.Sprint(i), data), &opens, gate), picture.Square(32)); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if opens.Load() != 2 {
			t.Errorf("%d pictures were being read at once", opens.Load())
		}
		close(gate)
		callers.Wait()
	})
}

func TestCacheStaysWithinItsBound(t *testing.T) {
	data := fixtures(t)["plain.jpg"]
	synctest.Test(t, func(t *testing.T) {
		settings := picture.DefaultSettings()
		settings.ThumbnailCacheBytes = 20_000
		thumbnailer := picture.NewThumbnailer(settings)
		for i := range 200 {
			if _, err := thumbnailer.Render(t.Context(), original(fmt.Sprint(i), data), picture.Square(32)); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		held := 0
		for i := range 200 {
			thumbnail, _ := thumbnailer.Cached(fmt.Sprint(i), picture.Square(32))
			held += len(thumbnail.Bytes)
		}
		if held == 0 || held > 20_000 {
			t.Errorf("the cache holds %d bytes", held)
		}
	})
}

func TestFlagDefaultsAndValidation(t *testing.T) {
	var settings picture.Settings
	sizes := kong.NamedMapper("bytes", kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		text, sign := ctx.Scan.Pop().String(), int64(1)
		if rest, negative := strings.CutPrefix(text, "-"); negative {
			text, sign = rest, -1
		}
		size, err := humanize.ParseBytes(text)
		target.SetInt(sign * int64(size))
		return err
	}))
	if _, err := kong.Must(&settings, sizes).Parse(nil); err != nil || settings != picture.DefaultSettings() {
		t.Errorf("flags default to %+v: %v", settings, err)
	}
	for _, flag := range []string{"--thumbnail-decodes", "--thumbnail-max-pixels", "--thumbnail-max-input-bytes", "--thumbnail-cache-bytes"} {
		if _, err := kong.Must(&settings, sizes).Parse([]string{flag + "=-1"}); !strings.Contains(fmt.Sprint(err), flag+" must") {
			t.Errorf("%s=-1: %v", flag, err)
		}
	}
}

func FuzzThumbnail(f *testing.F) {
	for _, data := range fixtures(f) {
		f.Add(data)
	}
	settings := picture.DefaultSettings()
	settings.ThumbnailMaxPixels = 1 << 20
	f.Fuzz(func(t *testing.T, data []byte) {
		spec := picture.Spec{Width: 1 + len(data)%100, Height: 16, Fit: picture.Fit(len(data) % 2), Format: picture.Format(len(data) / 2 % 4)}
		_, err := picture.NewThumbnailer(settings).Render(t.Context(), original("k", data), spec)
		if err != nil && (errcode.Of(err) == errcode.Internal || strings.Contains(err.Error(), "the decoder stopped")) {
			t.Errorf("a panic, or an uncoded error: %v", err)
		}
	})
}

func BenchmarkThumbnailOf12Megapixels(b *testing.B) {
	photograph := image.NewYCbCr(image.Rect(0, 0, 4000, 3000), image.YCbCrSubsampleRatio420)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range photograph.Y {
		photograph.Y[i] = uint8(i%4000/20 + random.IntN(32))
	}
	var data bytes.Buffer
	if err := jpeg.Encode(&data, photograph, &jpeg.Options{Quality: 90}); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(data.Len()))
	for b.Loop() {
		if _, err := picture.NewThumbnailer(picture.DefaultSettings()).Render(b.Context(), original("k", data.Bytes()), picture.Square(256)); err != nil {
			b.Fatal(err)
		}
	}
}
