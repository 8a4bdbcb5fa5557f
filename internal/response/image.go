package response

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/signing"
)

func (b *blobField) compileThumbnailURL(a arguments) (writer[*blobValue], error) {
	lifetime, lifetimeErr := urlLifetime(a, b.set.request.Limits)
	size, err := a.count("size")
	if err = cmp.Or(err, lifetimeErr, picture.CheckSide(int(valueOr0(size)))); err != nil {
		return nil, err
	}
	urls := b.set.newURLSigner(lifetime)
	urls.claim.Thumbnail = int(*size)
	return func(o *output, v *blobValue) error {
		// What would need ffmpeg is null without an error, since clients select this field on any content.
		if can, _ := o.Pictures.CanRender(v.content.facts.Type); !can {
			return cmp.Or(v.content.factsErr, o.null())
		}
		return urls.write(o, b.column, v.blob, v.row, v.element)
	}, nil
}

// hasImage is false, with no error, for content that is no picture or video of a known size.
func (o *output) hasImage(c *content) (bool, error) {
	if c.factsErr != nil {
		return false, c.factsErr
	}
	can, err := o.Pictures.CanRender(c.facts.Type)
	return can && c.facts.Size != media.Size{}, err
}

// rendition is an Image.
type rendition struct {
	of   *blobValue
	size media.Size
}

func (b *blobField) compileImage(f selected) (writer[*blobValue], error) {
	a := f.arguments()
	lifetime, lifetimeErr := urlLifetime(a, b.set.request.Limits)
	asked, err := imageSpec(a)
	if err = cmp.Or(err, lifetimeErr); err != nil {
		return nil, err
	}
	urls := b.set.newURLSigner(lifetime)
	write := object(f, []string{"Image"}, func(f selected) (writer[rendition], error) {
		switch f.Name {
		case "url":
			return func(o *output, r rendition) error { return urls.write(o, b.column, r.of.blob, r.of.row, r.of.element) }, nil
		case "width":
			return func(o *output, r rendition) error { return o.int(int64(r.size.Width)) }, nil
		case "height":
			return func(o *output, r rendition) error { return o.int(int64(r.size.Height)) }, nil
		}
		return nil, nil
	})
	return func(o *output, v *blobValue) error {
		if has, err := o.hasImage(v.content); !has {
			return cmp.Or(err, o.null())
		}
		spec, err := asked.For(v.content.facts)
		if err != nil {
			return err
		}
		urls.claim.Image = signedImage(spec)
		return write(o, rendition{v, spec.SizeOf(v.content.facts.Size)})
	}, nil
}

// maxSrcsetWidths is several times what a page has use for. Each width is a URL for every value.
const maxSrcsetWidths = 32

func (b *blobField) compileSrcset(a arguments) (writer[*blobValue], error) {
	lifetime, lifetimeErr := urlLifetime(a, b.set.request.Limits)
	widths, err := srcsetWidths(a)
	if err = cmp.Or(err, lifetimeErr); err != nil {
		return nil, err
	}
	urls, format := b.set.newURLSigner(lifetime), imageFormats[a.text("format")]
	return func(o *output, v *blobValue) (err error) {
		if has, err := o.hasImage(v.content); !has {
			return cmp.Or(err, o.null())
		}
		o.buf = append(o.buf, '"')
		last := 0
		for _, width := range widths {
			// A picture is never enlarged, so every width past its own gives one candidate.
			if width = (picture.Spec{Width: width}).SizeOf(v.content.facts.Size).Width; width == last {
				continue
			}
			if last != 0 {
				o.buf = append(o.buf, ", "...)
			}
			urls.claim.Image, last = signedImage(picture.Spec{Width: width, Format: format}), width
			if o.buf, err = urls.append(o.buf, b.column, v.blob, v.row, v.element); err != nil {
				return err
			}
			o.buf = append(strconv.AppendInt(append(o.buf, ' '), int64(width), 10), 'w')
			if err := o.checkLimitsIfDue(); err != nil {
				return err
			}
		}
		o.buf = append(o.buf, '"')
		return nil
	}, nil
}

// srcsetWidths come in ascending order.
func srcsetWidths(a arguments) ([]int, error) {
	given := graphql.CoerceList(a["widths"])
	if len(given) == 0 || len(given) > maxSrcsetWidths {
		return nil, errcode.New(errcode.BadInput, "widths has %d numbers, and must have from 1 to %d", len(given), maxSrcsetWidths)
	}
	widths := make([]int, len(given))
	for i, width := range given {
		var err error
		if widths[i], err = (arguments{"each of widths": width}).within("each of widths", picture.MaxBoxSide); err != nil {
			return nil, err
		}
	}
	slices.Sort(widths)
	return widths, nil
}

// within reads a number from 1 to most. It is 0 if that is null or left out.
func (a arguments) within(name string, most int) (int, error) {
	if a[name] == nil {
		return 0, nil
	}
	n, err := UnmarshalLong(a[name])
	if err != nil || n < 1 || n > int64(most) {
		return 0, errcode.New(errcode.BadInput, "%s must be from 1 to %d, not %v", name, most, a[name])
	}
	return int(n), nil
}

// imageFormats are spelled as in the GraphQL enum ImageFormat.
var imageFormats = map[string]picture.Format{"WEBP": picture.WebP, "JPEG": picture.JPEG, "PNG": picture.PNG}

// maxFrameSeconds keeps a frame's time within a time.Duration.
const maxFrameSeconds = 1e9

func imageSpec(a arguments) (picture.Spec, error) {
	width, widthErr := a.within("width", picture.MaxBoxSide)
	height, heightErr := a.within("height", picture.MaxBoxSide)
	quality, qualityErr := a.within("quality", 100)
	spec := picture.Spec{Width: width, Height: height, Quality: quality, Format: imageFormats[a.text("format")]}
	if a.text("fit") == "COVER" {
		spec.Fit = picture.Cover
	}
	if a["at"] != nil {
		at, err := graphql.UnmarshalFloat(a["at"])
		if inRange := at >= 0 && at <= maxFrameSeconds; err != nil || !inRange {
			return spec, errcode.New(errcode.BadInput, "at must be a time in the video, in seconds from 0, not %v", a["at"])
		}
		spec.At = time.Duration(at * float64(time.Second)).Round(time.Microsecond)
	}
	return spec, cmp.Or(widthErr, heightErr, qualityErr)
}

func signedImage(s picture.Spec) signing.Image {
	return signing.Image{
		Format: signing.ImageFormat(s.Format), Width: s.Width, Height: s.Height, Cover: s.Fit == picture.Cover, Quality: s.Quality, At: s.At,
	}
}
