package picture

import (
	"cmp"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/webp"
)

// Size is an extent in pixels.
type Size = media.Size

const (
	// MaxSide is the largest square thumbnail that may be asked for, in pixels.
	MaxSide = 2048
	// MaxBoxSide is the largest width or height of a Spec.
	MaxBoxSide = 4096
)

// Fit is how a picture fills a box. Signed URLs hold these values.
type Fit uint8

const (
	// Contain shows all of the picture within the box.
	Contain Fit = iota
	// Cover crops the picture about its centre to the shape of the box.
	Cover
)

// Format is what a picture is encoded as. Signed URLs hold these values.
type Format uint8

// Auto is PNG for a picture with transparency or a lossless one at its own size, and otherwise JPEG.
const (
	Auto Format = iota
	WebP
	JPEG
	PNG
)

// Spec says how to render a picture. Zero stands for a number that was not given.
type Spec struct {
	Width, Height int
	Fit           Fit
	Format        Format
	Quality       int
	// At is the time of a video's frame.
	At time.Duration
}

// Square is the Spec of a plain thumbnail.
func Square(side int) Spec { return Spec{Width: side, Height: side} }

// CheckSide refuses a size that a plain thumbnail may not have.
func CheckSide(side int) error {
	if side < 1 || side > MaxSide {
		return errcode.New(errcode.BadInput, "a thumbnail's size must be from 1 to %d pixels, not %d", MaxSide, side)
	}
	return nil
}

// Validate refuses a Spec that Render would, so that no URL is issued for it.
func (s Spec) Validate() error {
	switch {
	case s.Width < 0 || s.Width > MaxBoxSide:
		return errcode.New(errcode.BadInput, "an image's width must be from 1 to %d pixels, not %d", MaxBoxSide, s.Width)
	case s.Height < 0 || s.Height > MaxBoxSide:
		return errcode.New(errcode.BadInput, "an image's height must be from 1 to %d pixels, not %d", MaxBoxSide, s.Height)
	case s.Quality < 0 || s.Quality > 100:
		return errcode.New(errcode.BadInput, "an image's quality must be from 1 to 100, not %d", s.Quality)
	case s.At < 0:
		return errcode.New(errcode.BadInput, "a frame's time must not be negative")
	case s.Fit > Cover || s.Format > PNG:
		return errcode.New(errcode.BadInput, "this server does not know the image's fit or format")
	}
	return nil
}

// For drops what makes no difference to this value, so that equal renderings share a URL and a place in the cache.
func (s Spec) For(facts media.Facts) (Spec, error) {
	if !facts.Type.IsVideo() {
		s.At = 0
	} else if at := s.At.Seconds(); facts.Duration > 0 && at > facts.Duration+0.001 {
		return s, errcode.New(errcode.BadInput, "at is %g, and this video lasts %g seconds", at, facts.Duration)
	}
	if s.Format == PNG {
		s.Quality = 0
	}
	return s, nil
}

// SizeOf is the size of the rendering of a picture that is displayed at original. A picture is never enlarged, so
// one that cannot cover the box gives the largest part of it that has the box's shape.
func (s Spec) SizeOf(original Size) Size {
	switch box := (Size{Width: s.Width, Height: s.Height}); {
	case s.crops():
		return shrinkInto(box, original)
	case box == Size{}:
		return shrinkInto(original, Size{Width: MaxBoxSide, Height: MaxBoxSide})
	}
	return shrinkInto(original, Size{Width: cmp.Or(s.Width, webp.MaxSide), Height: cmp.Or(s.Height, webp.MaxSide)})
}

func (s Spec) crops() bool { return s.Fit == Cover && s.Width > 0 && s.Height > 0 }

// shrinkInto keeps a size's shape, to the nearest pixel.
func shrinkInto(s, box Size) Size {
	scaled := func(n, to, from int) int { return max(1, int((int64(n)*int64(to)+int64(from)/2)/int64(from))) }
	switch {
	case s.Width <= box.Width && s.Height <= box.Height:
		return s
	case int64(s.Width)*int64(box.Height) >= int64(s.Height)*int64(box.Width):
		return Size{Width: box.Width, Height: scaled(s.Height, box.Width, s.Width)}
	}
	return Size{Width: scaled(s.Width, box.Height, s.Height), Height: box.Height}
}
