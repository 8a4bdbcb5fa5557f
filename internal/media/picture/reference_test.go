package picture_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/testing/testmedia"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// difference is the root of the mean squared difference, over every channel.
func difference(a, b image.Image) float64 {
	if a.Bounds() != b.Bounds() {
		return math.Inf(1)
	}
	var sum float64
	for y := range a.Bounds().Dy() {
		for x := range a.Bounds().Dx() {
			p, q := color.NRGBAModel.Convert(a.At(x, y)).(color.NRGBA), color.NRGBAModel.Convert(b.At(x, y)).(color.NRGBA)
			for _, d := range [...]int{int(p.R) - int(q.R), int(p.G) - int(q.G), int(p.B) - int(q.B), int(p.A) - int(q.A)} {
				sum += float64(d * d)
			}
		}
	}
	return math.Sqrt(sum / float64(3*a.Bounds().Dx()*a.Bounds().Dy()))
}

func TestVariantsLookAsPillowReadsThem(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, "testdata/write_references.py", folder)
	files := testmedia.Files(t, folder+"/*")
	for name, data := range files {
		reference, ok := files[name+".want"]
		if !ok {
			continue
		}
		if name != "jpeg.tiff" && name != "jpeg-ycbcr.tiff" && name != "cmyk.tiff" { // These leave garbage behind each strip.
			if reserved, allocated := checkReservation(t, name, data, picture.Square(32)); allocated > reserved {
				t.Errorf("%s reserved %d bytes, and allocated %d", name, reserved, allocated)
			}
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// At these widths a JPEG is decoded to all, a half, a quarter and an eighth of its size.
			widths := []int{0, 130, 60, 30}
			if !strings.HasSuffix(name, ".jpg") || !strings.ContainsAny(name, "012") && !strings.Contains(name, "restarts") {
				widths = widths[:1]
			}
			for _, width := range widths {
				spec := picture.Spec{Width: width, Format: picture.PNG}
				got, _ := render(t, picture.DefaultSettings(), data, spec)
				want, err := png.Decode(bytes.NewReader(reference))
				if err != nil {
					t.Fatal(err)
				}
				if width > 0 {
					want, _ = render(t, picture.DefaultSettings(), reference, spec)
				}
				if d := difference(got, want); d > 1.5 {
					t.Errorf("at width %d, it is off by %.2f levels", width, d)
				}
			}
			checkDamaged(t, data)
		})
	}
}

// checkDamaged changes bytes where the headers and profiles are. The result may be any picture, or a coded error.
func checkDamaged(t *testing.T, data []byte) {
	t.Helper()
	settings, random := picture.DefaultSettings(), rand.New(rand.NewPCG(uint64(len(data)), 1))
	settings.ThumbnailMaxPixels = 1 << 18
	for range 4 {
		damaged := bytes.Clone(data)
		for range 3 {
			at := random.IntN(min(len(data), 600))
			damaged[at], damaged[len(data)-1-at] = uint8(random.Uint32()), uint8(random.Uint32())
		}
		_, err := picture.NewThumbnailer(settings).Render(t.Context(), original("k", damaged), picture.Square(16))
		if err != nil && (errcode.Of(err) == errcode.Internal || strings.Contains(err.Error(), "the decoder stopped")) {
			t.Errorf("when damaged: %v", err)
		}
	}
}
