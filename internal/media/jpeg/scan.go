package jpeg

import (
	"context"
	"errors"
	"slices"
)

var errBadCode = errors.New("its pixels are damaged")

// scan is one pass over some components. In a progressive picture it has only a band of coefficients, or one bit of them.
type scan struct {
	*bitReader
	components  []*component
	first, last int
	// shift is how many low bits are left to later scans. A refining scan adds one bit to what earlier ones gave.
	shift    uint8
	refining bool
	// emptyBlocks is how many more blocks have no new coefficient in this band.
	emptyBlocks int32
	// decoded counts the blocks read.
	decoded int
}

// newScan reads `count:u8`, `id:u8 dc_table:4b ac_table:4b` for each component, and `first:u8 last:u8 was_shift:4b shift:4b`.
func (d *Decoder) newScan(body []byte) (*scan, error) {
	if len(body) < 6 || len(body) != 4+2*int(body[0]) || int(body[0]) > len(d.components) {
		return nil, errDamaged
	}
	s := &scan{bitReader: &d.bits, last: 63}
	if band := body[len(body)-3:]; d.progressive {
		s.first, s.last, s.refining, s.shift = int(band[0]), int(band[1]), band[2]>>4 != 0, band[2]&15
		if s.first > s.last || s.last > 63 || (s.first == 0) != (s.last == 0) || s.first > 0 && body[0] > 1 {
			return nil, errDamaged
		}
	}
	for entry := range slices.Chunk(body[1:len(body)-3], 2) {
		var c *component
		for i := range d.components {
			if candidate := &d.components[i]; c == nil && candidate.id == entry[0] && !slices.Contains(s.components, candidate) {
				c = candidate
			}
		}
		if c == nil || entry[1]&0xCC != 0 {
			return nil, errDamaged
		}
		c.dc, c.ac = &d.tables[0][entry[1]>>4], &d.tables[1][entry[1]&15]
		if s.first == 0 && !s.refining && !c.dc.defined || s.last > 0 && !c.ac.defined {
			return nil, errors.New("it leaves out its Huffman tables")
		}
		if !d.progressive && c.lastNeeded < 63 && c.ac.strides == nil {
			c.ac.buildStrides()
		}
		if s.first == 0 {
			c.setSteps(&d.quantisers[c.quantiser])
		}
		s.components = append(s.components, c)
	}
	return s, nil
}

// run reads the scan's units. With one component, a unit is one block.
func (d *Decoder) run(ctx context.Context, s *scan) error {
	across, down := d.units()
	if c := s.components[0]; len(s.components) == 1 {
		across, down = divideUp(d.Width*c.across, 8*d.unitAcross), divideUp(d.Height*c.down, 8*d.unitDown)
	}
	s.restart()
	untilRestart := d.restartInterval
	for y := range down {
		if err := ctx.Err(); err != nil {
			return err
		}
		for x := range across {
			if d.restartInterval > 0 && untilRestart == 0 {
				if marker, _ := d.nextMarker(); marker < markerFirstRestart || marker > markerLastRestart {
					s.marker = marker
					return nil
				}
				s.restart()
				untilRestart = d.restartInterval
			}
			untilRestart--
			if !s.unit(x, y, d.progressive) && !s.overran() {
				return errBadCode
			}
			if s.overran() && d.restartInterval == 0 {
				return nil
			}
		}
	}
	return nil
}

func (s *scan) restart() {
	s.reset()
	s.emptyBlocks = 0
	for _, c := range s.components {
		c.previous = 0
	}
}

func (s *scan) unit(x, y int, progressive bool) bool {
	for _, c := range s.components {
		across, down := c.across, c.down
		if len(s.components) == 1 {
			across, down = 1, 1
		}
		for row := y * down; row < (y+1)*down; row++ {
			for column := x * across; column < (x+1)*across; column++ {
				if s.prepare(); s.overran() {
					return false
				}
				if progressive && !s.progressiveBlock(c, c.stored(column, row)) || !progressive && !s.wholeBlock(c, column, row) {
					return false
				}
				s.decoded++
			}
		}
	}
	return true
}

// readFirst reads a block's first coefficient into c.previous. It is written as a difference.
func (s *scan) readFirst(c *component) bool {
	window := peek(s.data, s.at)
	found := c.dc.decode(window)
	bits := uint(found.symbol & 15)
	c.previous += signed(window<<(found.length&31), bits)
	s.at += uint(found.length) + bits
	return found.length != 0
}

// wholeBlock reads a block of a baseline picture, and draws it.
func (s *scan) wholeBlock(c *component, column, row int) bool {
	if !s.readFirst(c) {
		return false
	}
	c.work[0] = float32(c.previous) * c.steps[0]
	data, at, table, detailed := s.data, s.at, c.ac, false
	for k := 1; k < 64; k++ {
		if k > c.lastNeeded {
			// A block that is full has no end code, so a stride is taken only if it stays within the block.
			next := table.strides[peek(data, at)>>(64-lookupBits)]
			for ; k+int(next.coefficients) < 64 && !next.endsBlock; next = table.strides[peek(data, at)>>(64-lookupBits)] {
				at, k = at+uint(next.bits), k+int(next.coefficients)
			}
			if k+int(next.coefficients) < 64 {
				at += uint(next.bits)
				break
			}
		}
		window := peek(data, at)
		found := table.short[window>>(64-lookupBits)]
		if found.length == 0 {
			if found = table.decodeLong(window); found.length == 0 {
				s.at = at + 16
				return false
			}
		}
		bits := uint(found.symbol & 15)
		at, k = at+uint(found.length)+bits, k+int(found.symbol>>4)
		if bits == 0 && found.symbol != sixteenZeros {
			break
		}
		if k <= c.lastNeeded {
			c.work[zigzag[k&63]&63], detailed = float32(signed(window<<(found.length&31), bits))*c.steps[k&63], true
		}
	}
	if s.at = at; s.overran() {
		return false
	}
	c.draw(column, row, detailed)
	return true
}

// progressiveBlock adds to a block's coefficients, which are in zigzag order.
func (s *scan) progressiveBlock(c *component, block []int16) bool {
	switch {
	case s.first == 0 && s.refining:
		block[0] |= int16(s.read(1)) << s.shift
		return true
	case s.first == 0:
		ok := s.readFirst(c)
		block[0] = int16(c.previous) << s.shift
		return ok
	}
	k := s.first
	for ; k <= s.last && s.emptyBlocks == 0; k++ {
		window := peek(s.data, s.at)
		found := c.ac.decode(window)
		if found.length == 0 {
			s.at += 16
			return false
		}
		zeros, bits := uint(found.symbol>>4), uint(found.symbol&15)
		s.at += uint(found.length) + bits
		if bits == 0 && found.symbol != sixteenZeros {
			s.emptyBlocks = 1<<zeros + s.read(zeros)
			break
		}
		if s.refining {
			k = s.refine(block, k, int(zeros))
		} else {
			k += int(zeros)
		}
		if k <= s.last && bits > 0 {
			block[k] = int16(signed(window<<found.length, bits)) << s.shift
		}
	}
	if s.emptyBlocks > 0 {
		if s.emptyBlocks--; s.refining {
			s.refine(block, k, len(block))
		}
	}
	return true
}

// refine goes on from k to the first zero after so many others. Each coefficient on the way gains a bit.
func (s *scan) refine(block []int16, k, zeros int) int {
	for ; k <= s.last; k++ {
		if value := block[k]; value != 0 {
			bit := int16(s.data[s.at/8] >> (7 - s.at%8) & 1)
			s.at++
			block[k] += (value>>15 | 1) * bit << (s.shift & 15)
		} else if zeros--; zeros < 0 {
			break
		}
	}
	return k
}
