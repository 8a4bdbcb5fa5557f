// Package webp writes lossy WebP: a VP8 key frame (RFC 6386), with its transparency kept exactly (RFC 9649).
//
// gen2brain/webp v0.5.5 makes the binary link to libc unless it is built with a tag, which `go run` users would not pass,
// and adds 40 packages. nativewebp v0.9.3 and x/image write no lossy WebP.
package webp

import (
	"context"
	"encoding/binary"
	"image"
	"math"
)

// MaxSide is the format's limit, in pixels.
const MaxSide = 16383

// EncodeBytes bounds the memory that Encode allocates.
func EncodeBytes(width, height int) int64 {
	// For each pixel: 3 bytes of planes, 3.3 of coefficients, 2 of transparency, and the output's growing buffers.
	return 128<<10 + 28*int64(width+20)*int64(height+16)
}

// Encode takes a picture that starts at the origin, and a quality from 1 to 100. Its only error is the context's.
func Encode(ctx context.Context, picture *image.NRGBA, quality int) ([]byte, error) {
	e := newEncoder(picture, quantiserIndex(quality))
	if err := e.chooseAll(ctx); err != nil {
		return nil, err
	}
	frame := e.frame()
	var extended, alpha []byte
	if !picture.Opaque() {
		const hasAlpha = 1 << 4
		// VP8X is `flags:u32le width-1:u24le height-1:u24le`.
		size := uint64(e.width-1) | uint64(e.height-1)<<24
		extended, alpha = binary.LittleEndian.AppendUint64([]byte{hasAlpha, 0, 0, 0}, size)[:10], encodeAlpha(picture)
	}
	const framingBytes = 48
	file := append(make([]byte, 0, framingBytes+len(alpha)+len(frame)), "RIFF\x00\x00\x00\x00WEBP"...)
	file = appendChunk(appendChunk(appendChunk(file, "VP8X", extended), "ALPH", alpha), "VP8 ", frame)
	binary.LittleEndian.PutUint32(file[4:], uint32(len(file)-8))
	return file, nil
}

func appendChunk(file []byte, kind string, body []byte) []byte {
	if body == nil {
		return file
	}
	file = append(binary.LittleEndian.AppendUint32(append(file, kind...), uint32(len(body))), body...)
	return append(file, make([]byte, len(body)&1)...)
}

// quantiserIndex is on about the scale of cwebp's -q, so that a quality means what people expect of it.
func quantiserIndex(quality int) int {
	q := float64(quality) / 100
	return int(127 * (1 - math.Cbrt(max(q*2/3, 2*q-1))))
}

// plane has a border above, to the left and to the right, which prediction reads.
type plane struct {
	pix    []uint8
	stride int
}

func newPlane(width, height int) plane {
	const above, left, rightBorder = 127, 129, 4
	p := plane{stride: 1 + width + rightBorder}
	p.pix = make([]uint8, p.stride*(1+height))
	for x := range p.stride {
		p.pix[x] = above
	}
	for y := range height {
		p.pix[p.index(-1, y)] = left
	}
	return p
}

func (p plane) index(x, y int) int { return (y+1)*p.stride + x + 1 }

// block is 4×4 samples or coefficients, row by row.
type block [16]int32

func (p plane) load(at int, b *block) {
	for y := range 4 {
		row := p.pix[at+y*p.stride:][:4]
		b[4*y], b[4*y+1], b[4*y+2], b[4*y+3] = int32(row[0]), int32(row[1]), int32(row[2]), int32(row[3])
	}
}

func (p plane) store(at int, b *block) {
	for y := range 4 {
		row := p.pix[at+y*p.stride:][:4]
		row[0], row[1], row[2], row[3] = uint8(b[4*y]), uint8(b[4*y+1]), uint8(b[4*y+2]), uint8(b[4*y+3])
	}
}

// toPlanes converts to BT.601's studio range, with chroma at half size. The last row and column fill out the macroblocks.
// Pixels that cannot be seen take the mean colour of their neighbours, which costs the fewest bits and leaves no fringe.
func toPlanes(picture *image.NRGBA, planes [3]plane, width, height int) {
	const side, visibleFrom = 8, 3
	var mean [3]int32
	for top := 0; top < height; top += side {
		for left := 0; left < width; left += side {
			var pixels [side * side][]uint8
			var r, g, b, weight int32
			for i := range pixels {
				p := picture.Pix[picture.PixOffset(min(left+i%side, picture.Rect.Dx()-1), min(top+i/side, picture.Rect.Dy()-1)):][:4]
				a := int32(p[3])
				pixels[i], r, g, b, weight = p, r+a*int32(p[0]), g+a*int32(p[1]), b+a*int32(p[2]), weight+a
			}
			if weight > 0 {
				mean = [3]int32{r / weight, g / weight, b / weight}
			}
			var cb, cr block
			for i, p := range pixels {
				r, g, b := int32(p[0]), int32(p[1]), int32(p[2])
				if p[3] < visibleFrom {
					r, g, b = mean[0], mean[1], mean[2]
				}
				x, y := i%side, i/side
				planes[0].pix[planes[0].index(left+x, top+y)] = uint8((16829*r + 33039*g + 6416*b + 16<<16 + 1<<15) >> 16)
				cb[y/2*4+x/2] += -9714*r - 19070*g + 28784*b
				cr[y/2*4+x/2] += 28784*r - 24103*g - 4681*b
			}
			for i := range cb {
				cb[i], cr[i] = (cb[i]+128<<18+1<<17)>>18, (cr[i]+128<<18+1<<17)>>18
			}
			planes[1].store(planes[1].index(left/2, top/2), &cb)
			planes[2].store(planes[2].index(left/2, top/2), &cr)
		}
	}
}
