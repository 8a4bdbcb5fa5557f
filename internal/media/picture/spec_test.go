package picture_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/picture"
)

func size(width, height int) picture.Size { return picture.Size{Width: width, Height: height} }

func TestSizeOf(t *testing.T) {
	for _, c := range []struct {
		original, box picture.Size
		fit           picture.Fit
		want          picture.Size
	}{
		{size(4000, 3000), size(200, 200), picture.Contain, size(200, 150)},
		{size(4000, 3000), size(0, 300), picture.Contain, size(400, 300)},
		{size(400, 300), size(800, 0), picture.Contain, size(400, 300)},
		{size(8000, 6000), size(0, 0), picture.Contain, size(4096, 3072)},
		{size(1000, 40000), size(800, 0), picture.Contain, size(410, 16383)},
		{size(5000, 2), size(100, 100), picture.Contain, size(100, 1)},
		{size(4000, 3000), size(200, 200), picture.Cover, size(200, 200)},
		{size(4000, 3000), size(200, 0), picture.Cover, size(200, 150)},
		{size(400, 300), size(1000, 500), picture.Cover, size(400, 200)},
		{size(400, 300), size(350, 350), picture.Cover, size(300, 300)},
	} {
		if got := (picture.Spec{Width: c.box.Width, Height: c.box.Height, Fit: c.fit}).SizeOf(c.original); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestARenderingHasTheSizeThatWasPromised(t *testing.T) {
	flat := color.NRGBA{200, 100, 50, 255}
	rapid.Check(t, func(r *rapid.T) {
		side := func(name string, least int) int { return rapid.IntRange(least, 150).Draw(r, name) }
		source := image.NewPaletted(image.Rect(0, 0, side("width", 1), side("height", 1)), color.Palette{flat})
		spec := picture.Spec{
			Width: side("box width", 0), Height: side("box height", 0),
			Fit: picture.Fit(rapid.IntRange(0, 1).Draw(r, "fit")), Format: picture.Format(rapid.IntRange(0, 3).Draw(r, "format")),
		}
		var file bytes.Buffer
		if err := png.Encode(&file, source); err != nil {
			r.Fatal(err)
		}
		got, _ := render(t, picture.DefaultSettings(), file.Bytes(), spec)
		want := spec.SizeOf(size(source.Rect.Dx(), source.Rect.Dy()))
		if got.Bounds().Size() != image.Pt(want.Width, want.Height) || !got.Bounds().In(source.Rect) {
			r.Fatalf("got %v, and %v was promised", got.Bounds(), want)
		}
		if corner := color.NRGBAModel.Convert(got.At(want.Width-1, want.Height-1)); spec.Format == picture.PNG && corner != flat {
			r.Fatalf("the last pixel is %v", corner)
		}
	})
}

func TestCoverKeepsTheCentreOfAnUprightPicture(t *testing.T) {
	for name, data := range fixtures(t) {
		for _, box := range []image.Point{{24, 60}, {60, 18}} {
			t.Run(name, func(t *testing.T) {
				got, _ := render(t, picture.DefaultSettings(), data, picture.Spec{Width: box.X, Height: box.Y, Fit: picture.Cover, Format: picture.PNG})
				checkQuarters(t, name, got, box)
			})
		}
	}
	ramp := image.NewGray(image.Rect(0, 0, 250, 50))
	for i := range ramp.Pix {
		ramp.Pix[i] = uint8(i % 250)
	}
	var file bytes.Buffer
	if err := png.Encode(&file, ramp); err != nil {
		t.Fatal(err)
	}
	for side, first := range map[int]uint32{50: 100, 10: 102} {
		got, _ := render(t, picture.DefaultSettings(), file.Bytes(), picture.Spec{Width: side, Height: side, Fit: picture.Cover, Format: picture.PNG})
		if grey, _, _, _ := got.At(0, 0).RGBA(); grey>>8 != first {
			t.Errorf("a square of %d starts at column %d, want %d", side, grey>>8, first)
		}
	}
}

func TestTransparencyInEachFormat(t *testing.T) {
	for format, want := range map[picture.Format]color.RGBA{picture.WebP: {}, picture.PNG: {}, picture.JPEG: {255, 255, 255, 255}} {
		got, name := render(t, picture.DefaultSettings(), fixtures(t)["alpha.webp"], picture.Spec{Format: format})
		if c := color.RGBAModel.Convert(got.At(90, 60)); c != want || name != [...]string{1: "webp", "jpeg", "png"}[format] {
			t.Errorf("in %s, a transparent pixel is %v", name, c)
		}
	}
}

func TestQualityChangesTheLength(t *testing.T) {
	thumbnailer := picture.NewThumbnailer(picture.DefaultSettings())
	for _, format := range []picture.Format{picture.WebP, picture.JPEG} {
		last := 0
		for _, quality := range []int{10, 0, 100} {
			made, err := thumbnailer.Render(t.Context(), original("k", fixtures(t)["plain.jpg"]), picture.Spec{Width: 75, Format: format, Quality: quality})
			if err != nil || len(made.Bytes) <= last {
				t.Errorf("%s of quality %d has %d bytes, after %d: %v", made.MIMEType, quality, len(made.Bytes), last, err)
			}
			last = len(made.Bytes)
		}
	}
}

func TestSpecsThatAreRefused(t *testing.T) {
	for word, spec := range map[string]picture.Spec{
		"width": {Width: 4097}, "height": {Height: -1}, "quality": {Quality: 101}, "time": {At: -1}, "format": {Format: 9},
	} {
		if err := spec.Validate(); errcode.Of(err) != errcode.BadInput || !strings.Contains(err.Error(), word) {
			t.Errorf("%+v: %v", spec, err)
		}
	}
	late := picture.Spec{At: 3 * time.Second, Format: picture.PNG, Quality: 5}
	if _, err := late.For(media.Facts{Type: media.Type{Name: "video/mp4"}, Duration: 2.5}); errcode.Of(err) != errcode.BadInput {
		t.Errorf("a frame past the end: %v", err)
	}
	if got, err := late.For(media.Facts{Type: media.Type{Name: "image/png"}}); got != (picture.Spec{Format: picture.PNG}) {
		t.Errorf("for a picture: %+v, %v", got, err)
	}
}
