// Package jpeg decodes baseline and progressive JPEG (ITU-T T.81) at 1/8, 1/4, 1/2 or all of its size. A reduced picture
// is made from each block's lowest frequencies, so most of the work and memory of a full decode are never spent.
// As in a browser, what is missing from a file that was cut short comes out grey.
//
// image/jpeg refuses such a file and cannot reduce: on a photograph of 12 megapixels, its decode alone takes four times
// as long as libvips takes for a whole thumbnail.
package jpeg

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Model is what a picture's components mean.
type Model uint8

// The last three decode to amounts of ink, and the others to RGB.
const (
	Grey Model = iota
	YCbCr
	RGB
	CMYK
	InvertedCMYK
	YCCK
)

// Decoder reads one picture at a time.
type Decoder struct {
	Width, Height int
	// Model is what the file says. A container that knows better may change it to another of as many components.
	Model Model
	// Profile is the ICC profile, if there is one.
	Profile []byte

	in          *bufio.Reader
	bits        bitReader
	progressive bool
	components  []component
	// A unit is the least area that has whole blocks of every component. unitAcross and unitDown are its size in blocks.
	unitAcross, unitDown int
	quantisers           [4][64]uint16
	tables               [2][4]huffman // for the first coefficient, and for the others
	restartInterval      int
	body                 []byte

	profileParts     [][]byte
	isJFIF, isAdobe  bool
	adobeIsConverted bool
}

// DecoderBytes bounds what a Decoder allocates before Decode, beside its Profile.
const DecoderBytes = 256 << 10

// The markers, each of which follows an FF byte.
const (
	markerBaseline, markerExtended, markerProgressive = 0xC0, 0xC1, 0xC2
	markerHuffman, markerLastFrame                    = 0xC4, 0xCF
	markerFirstRestart, markerLastRestart             = 0xD0, 0xD7
	markerStart, markerEnd, markerScan                = 0xD8, 0xD9, 0xDA
	markerQuantiser, markerRestartInterval            = 0xDB, 0xDD
	markerJFIF, markerProfile, markerAdobe            = 0xE0, 0xE2, 0xEE
)

var (
	errDamaged  = errors.New("its header is damaged")
	errNoPixels = errors.New("it ends before its first pixels")
)

// ReadHeader starts on a picture, and reads up to its first scan. A Decoder keeps its tables from one picture to the next.
func (d *Decoder) ReadHeader(r io.Reader) error {
	if d.in == nil {
		d.in = bufio.NewReaderSize(r, bufferBytes)
		d.bits = bitReader{in: d.in, data: make([]byte, bufferBytes+2*maxBlockBytes)}
	}
	d.in.Reset(r)
	d.components, d.profileParts, d.restartInterval, d.bits.marker = nil, nil, 0, 0
	if err := d.readToScan(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errNoPixels
	} else if err != nil {
		return err
	}
	d.Profile = slices.Concat(d.profileParts...)
	switch c := d.components; {
	case len(c) == 0:
		return errDamaged
	case len(c) == 1:
		d.Model = Grey
	case len(c) == 4 && d.adobeIsConverted:
		d.Model = YCCK
	case len(c) == 4:
		d.Model = InvertedCMYK
	case !d.isJFIF && (d.isAdobe && !d.adobeIsConverted || c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B'):
		d.Model = RGB
	default:
		d.Model = YCbCr
	}
	return nil
}

// nextMarker passes over anything that is not one.
func (d *Decoder) nextMarker() (marker byte, err error) {
	marker, d.bits.marker = d.bits.marker, 0
	for marker == 0 || marker == 0xFF {
		if marker == 0 {
			if _, err = d.in.ReadSlice(0xFF); errors.Is(err, bufio.ErrBufferFull) {
				continue
			} else if err != nil {
				return 0, err
			}
		}
		if marker, err = d.in.ReadByte(); err != nil {
			return 0, err
		}
	}
	return marker, nil
}

// readToScan reads segments, each `FF marker length:u16be body`, and leaves the next scan's in d.body.
// At the end of the picture it returns io.EOF.
func (d *Decoder) readToScan() error {
	for {
		marker, err := d.nextMarker()
		switch {
		case err != nil:
			return err
		case marker == markerEnd:
			return io.EOF
		case marker >= markerFirstRestart && marker <= markerStart:
			continue
		}
		var length [2]byte
		if _, err := io.ReadFull(d.in, length[:]); err != nil {
			return err
		}
		n := max(int(binary.BigEndian.Uint16(length[:]))-2, 0)
		d.body = slices.Grow(d.body[:0], n)[:n]
		if _, err := io.ReadFull(d.in, d.body); err != nil || marker == markerScan {
			return err
		}
		if err := d.readSegment(marker, d.body); err != nil {
			return err
		}
	}
}

func (d *Decoder) readSegment(marker byte, body []byte) error {
	const profilePrefix, maxProfileParts = "ICC_PROFILE\x00", 64
	switch {
	case marker == markerHuffman:
		return d.readHuffman(body)
	case marker == markerQuantiser:
		return d.readQuantisers(body)
	case marker >= markerBaseline && marker <= markerProgressive:
		return d.readFrame(body, marker == markerProgressive)
	case marker > markerProgressive && marker <= markerLastFrame:
		return errors.New("it is lossless, hierarchical or arithmetic-coded")
	case marker == markerRestartInterval && len(body) == 2:
		d.restartInterval = int(binary.BigEndian.Uint16(body))
	case marker == markerJFIF && bytes.HasPrefix(body, []byte("JFIF\x00")):
		d.isJFIF = true
	case marker == markerAdobe && bytes.HasPrefix(body, []byte("Adobe")) && len(body) >= 12:
		d.isAdobe, d.adobeIsConverted = true, body[11] != 0
	case marker == markerProfile && bytes.HasPrefix(body, []byte(profilePrefix)) && len(body) > len(profilePrefix)+2:
		// A part has its number, from 1, and the count of parts.
		if number := int(body[len(profilePrefix)]); number == len(d.profileParts)+1 && number <= maxProfileParts {
			d.profileParts = append(d.profileParts, bytes.Clone(body[len(profilePrefix)+2:]))
		}
	}
	return nil
}

// readFrame reads `precision:u8 height:u16be width:u16be count:u8`, and `id:u8 across:4b down:4b quantiser:u8` for each component.
func (d *Decoder) readFrame(body []byte, progressive bool) error {
	if d.components != nil || len(body) < 9 || len(body) != 6+3*int(body[5]) {
		return errDamaged
	}
	if body[0] != 8 || body[5] == 2 || body[5] > 4 {
		return fmt.Errorf("it has %d components of %d bits", body[5], body[0])
	}
	d.Height, d.Width = int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
	d.progressive, d.unitAcross, d.unitDown = progressive, 1, 1
	for entry := range slices.Chunk(body[6:], 3) {
		c := component{id: entry[0], across: int(entry[1] >> 4), down: int(entry[1] & 15), quantiser: entry[2]}
		if min(c.across, c.down, d.Width, d.Height) < 1 || max(c.across, c.down) > 4 || c.quantiser > 3 {
			return errDamaged
		}
		if body[5] == 1 {
			c.across, c.down = 1, 1
		}
		d.components, d.unitAcross, d.unitDown = append(d.components, c), max(d.unitAcross, c.across), max(d.unitDown, c.down)
	}
	return nil
}

// readQuantisers reads tables of `wide:4b number:4b` and 64 steps in zigzag order, of 2 bytes each if wide.
func (d *Decoder) readQuantisers(body []byte) error {
	for len(body) > 0 {
		width, number := 1+int(body[0]>>4), body[0]&15
		if width > 2 || number > 3 || len(body) < 1+64*width {
			return errDamaged
		}
		for k := range 64 {
			if d.quantisers[number][k] = uint16(body[1+k]); width == 2 {
				d.quantisers[number][k] = binary.BigEndian.Uint16(body[1+2*k:])
			}
		}
		body = body[1+64*width:]
	}
	return nil
}

// readHuffman reads tables of `class:4b number:4b`, the count of codes of each length from 1 to 16, and their symbols.
func (d *Decoder) readHuffman(body []byte) error {
	for len(body) > 0 {
		if len(body) < 17 || body[0]>>4 > 1 || body[0]&15 > 3 {
			return errDamaged
		}
		end := 17
		for _, count := range body[1:17] {
			end += int(count)
		}
		if end > min(len(body), 17+256) || !d.tables[body[0]>>4][body[0]&15].build(body[1:17], body[17:end]) {
			return errDamaged
		}
		body = body[end:]
	}
	return nil
}
