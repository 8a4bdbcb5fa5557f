package picture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"image"
	"slices"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/ffmpeg"
	"github.com/lanceql/lanceql/internal/media/header"
)

// Before version 7, ffmpeg cannot open HEIC, and it leaves tiles and transparency to its caller. So the tiles of a
// HEIF picture are given to it as the frames of a bare HEVC or AV1 stream, and are put together here.

var errHEIF = errcode.New(errcode.Unsupported, "this HEIF image cannot be decoded: it is damaged, or is not made of HEVC or AV1")

func (r *rendering) decodeHEIF(in *input) error {
	collection := header.ReadCollection(in.source())
	primary := collection.Primary()
	if r.header.Format != header.HEIF {
		return errHEIF
	}
	if err := r.checkPixels(primary.Coded); err != nil {
		return err
	}
	colour := primary
	if tiles := collection.Tiles(primary); primary.Profile == nil && primary.NCLX == nil && len(tiles) > 0 {
		colour = tiles[0]
	}
	var primaries uint8
	if colour.NCLX != nil {
		primaries = colour.NCLX[1]
	}
	return r.draw(raster{
		size: r.header.Stored, profile: colour.Profile, primaries: primaries, decodeBytes: codecBytes + 4*primary.Coded.Pixels() + 2*maxStreamBytes(in),
		rows: func(emit func([]byte)) error {
			canvas := image.NewNRGBA(image.Rect(0, 0, primary.Coded.Width, primary.Coded.Height))
			err := r.decodeItem(in, collection, primary, canvas, func(to, from []byte) { copy(to, from) })
			if alpha, ok := collection.Alpha(primary); ok && err == nil {
				err = r.decodeItem(in, collection, alpha, canvas, func(to, from []byte) {
					for x := 0; x < min(len(to), len(from)); x += 4 {
						to[x+3] = from[x]
					}
				})
			}
			for y := primary.Crop.Min.Y; y < primary.Crop.Max.Y && err == nil; y++ {
				emit(canvas.Pix[canvas.PixOffset(primary.Crop.Min.X, y):][:4*primary.Crop.Dx()])
			}
			return err
		},
	})
}

// maxStreamBytes bounds the stream made of a file, whose tiles could all name the same bytes.
func maxStreamBytes(in *input) int64 { return in.size + in.size/4 + 64<<10 }

// matrices are ffmpeg's names for H.273's matrices from YCbCr.
var matrices = map[uint16]string{1: "bt709", 2: "bt601", 5: "bt601", 6: "bt601", 9: "bt2020"}

// decodeItem passes each row of each tile to place, with the rest of the canvas's row from where it belongs.
func (r *rendering) decodeItem(in *input, collection header.Collection, item header.Item, canvas *image.NRGBA, place func(to, from []byte)) error {
	tiles := []header.Item{item}
	if item.Codec == "grid" {
		tiles = collection.Tiles(item)
	}
	if len(tiles) == 0 || min(tiles[0].Coded.Width, tiles[0].Coded.Height) < 1 {
		return errHEIF
	}
	tile, size := tiles[0].Coded, canvas.Rect.Size()
	across, down := (size.X-1)/tile.Width+1, (size.Y-1)/tile.Height+1
	demuxer, stream := bareStream(tiles[0], collection.Extents(tiles), maxStreamBytes(in))
	if stream == nil || across*down != len(tiles) {
		return errHEIF
	}
	// The tiles are given the times of the output's frames, or ffmpeg would drop or repeat some.
	job := ffmpeg.Job{Demuxer: demuxer, Stream: bytes.NewReader(stream), Filter: "settb=1,setpts=N,scale=" + accurateColour, Frames: len(tiles), Pixels: tile.Pixels()}
	// What the file says of the colour overrides what the stream says.
	for _, nclx := range [][]byte{item.NCLX, tiles[0].NCLX} {
		if nclx != nil {
			job.Filter += ":in_range=" + []string{"limited", "full"}[nclx[6]>>7] + ":in_color_matrix=" + cmp.Or(matrices[binary.BigEndian.Uint16(nclx[4:])], "auto")
			break
		}
	}
	return r.settings.program().Decode(r.ctx, job, func(frames *ffmpeg.Frames) error {
		var row []byte
		for i := range tiles {
			width, height, err := frames.Next()
			if err != nil {
				return err
			}
			const padding = 64 // Encoders round a picture's size up.
			if width < tile.Width || width > tile.Width+padding || height < tile.Height {
				return errHEIF
			}
			row = slices.Grow(row[:0], 4*width)[:4*width]
			left, top := i%across*tile.Width, i/across*tile.Height
			for y := range height {
				if err := frames.ReadRow(row); err != nil {
					return err
				}
				if y < tile.Height && top+y < size.Y {
					place(canvas.Pix[canvas.PixOffset(left, top+y):canvas.PixOffset(size.X, top+y)], row[:4*tile.Width])
				}
			}
		}
		return nil
	})
}

// bareStream joins the tiles' data. It is nil if that is damaged or longer than limit.
//
// In AV1, a temporal delimiter opens each frame. In HEVC, 00 00 01 takes the place of each unit's length, and the
// units in `hvcC` come first: `profile:21 length_bytes-1:u8 count:u8`, and lists of `type:1 count:u16be`, whose units
// have lengths of 2 bytes.
func bareStream(first header.Item, tiles [][][]byte, limit int64) (demuxer string, stream []byte) {
	stream, intact := make([]byte, 0, limit), true
	add := func(parts ...[]byte) {
		for _, part := range parts {
			if intact = intact && len(part) > 0 && len(part) <= cap(stream)-len(stream); intact {
				stream = append(stream, part...)
			}
		}
	}
	addUnit := func(data []byte, lengthBytes int) (rest []byte) {
		var length uint
		for _, b := range data[:min(lengthBytes, len(data))] {
			length = length<<8 | uint(b)
		}
		if data = data[min(lengthBytes, len(data)):]; length > uint(len(data)) {
			length = 0
		}
		add([]byte{0, 0, 1}, data[:length])
		return data[length:]
	}
	switch config := first.Config; {
	case first.Codec == "av01":
		demuxer = "obu"
		for _, extents := range tiles {
			add([]byte{0x12, 0})
			add(extents...)
		}
	case first.Codec == "hvc1" && len(config) > 23:
		demuxer = "hevc"
		for lists := config[23:]; len(lists) > 3 && intact; {
			count := binary.BigEndian.Uint16(lists[1:])
			for lists = lists[3:]; count > 0 && intact; count-- {
				lists = addUnit(lists, 2)
			}
		}
		for _, extents := range tiles {
			for _, data := range extents {
				for len(data) > 0 && intact {
					data = addUnit(data, int(config[21]&3)+1)
				}
			}
		}
	}
	if demuxer == "" || !intact {
		return "", nil
	}
	return demuxer, stream
}
