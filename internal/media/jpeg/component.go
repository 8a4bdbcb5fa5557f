package jpeg

import (
	"math"
	"slices"
)

// zigzag gives each coefficient's place in its block, row by row. The order runs to and fro along the diagonals.
var zigzag = func() (order [64]uint8) {
	k := 0
	for diagonal := range 15 {
		for i := max(diagonal-7, 0); i <= min(diagonal, 7); i++ {
			row := i
			if diagonal%2 == 0 {
				row = diagonal - i
			}
			order[k] = uint8(8*row + diagonal - row)
			k++
		}
	}
	return order
}()

type component struct {
	id, quantiser uint8
	// across and down are its blocks in each unit, and columns and rows those in the whole picture.
	across, down, columns, rows int
	// width and height are the samples that a block is decoded to: 1, 2, 4 or 8.
	width, height int
	// lastNeeded is the last coefficient, in zigzag order, that those samples depend on.
	lastNeeded int

	dc, ac   *huffman
	previous int32
	// steps are the quantiser's, times the transform's constant factors.
	steps [64]float32
	// work is the block being decoded. It is all zeros between blocks, but for its first.
	work [64]float32
	// coefficients are kept until the last scan of a progressive picture.
	coefficients []int16
	samples      []uint8
}

// layOut decodes a subsampled component to larger blocks, so that it needs no stretching afterwards.
func (c *component) layOut(d *Decoder, eighths int) {
	fit := func(own, unit int) int {
		side := eighths
		for side < 8 && 2*side*own <= eighths*unit {
			side *= 2
		}
		return side
	}
	across, down := d.units()
	c.columns, c.rows, c.width, c.height = across*c.across, down*c.down, fit(c.across, d.unitAcross), fit(c.down, d.unitDown)
	c.lastNeeded = slices.Index(zigzag[:], uint8(8*(c.height-1)+c.width-1))
}

func (c *component) stride() int { return c.columns * c.width }

// keptPerBlock is all or one, because a refining scan cannot be read without knowing every coefficient that is not 0.
func (c *component) keptPerBlock() int { return 1 + 63*min(c.lastNeeded, 1) }

func (c *component) stored(column, row int) []int16 {
	n := c.keptPerBlock()
	return c.coefficients[(row*c.columns+column)*n:][:n]
}

func (c *component) setSteps(quantiser *[64]uint16) {
	for k, place := range zigzag {
		step := float32(quantiser[k]) / 4
		if place < 8 {
			step /= math.Sqrt2
		}
		if place%8 == 0 {
			step /= math.Sqrt2
		}
		c.steps[k] = step
	}
}

// drawStored draws the blocks of a row from the coefficients that the scans have left.
func (c *component) drawStored(row int) {
	for column := range c.columns {
		detailed := false
		c.work[0] = 0
		for k, value := range c.stored(column, row)[:c.lastNeeded+1] {
			if value != 0 {
				c.work[zigzag[k]], detailed = float32(value)*c.steps[k], k > 0
			}
		}
		c.draw(column, row, detailed)
	}
}

func toSample(value float32) uint8 { return uint8(min(max(int32(value+128.5), 0), 255)) }

// draw transforms c.work to samples. A block that is not detailed has only its first coefficient, and is flat.
func (c *component) draw(column, row int, detailed bool) {
	stride := c.stride()
	out := c.samples[row*c.height*stride+column*c.width:]
	if !detailed {
		flat := toSample(c.work[0])
		for y := range c.height {
			for x := range c.width {
				out[y*stride+x] = flat
			}
		}
		return
	}
	var between, samples [64]float32
	inverseDCT(&c.work, &between, c.height, c.width)
	inverseDCT(&between, &samples, c.width, c.height)
	for y := range c.height {
		line := out[y*stride:][:c.width]
		for x := range line {
			line[x] = toSample(samples[(8*y+x)&63])
		}
	}
	c.work = [64]float32{}
}

// inverseDCT transforms the first n values of so many rows, and writes them as columns. Sample x is the sum over u of
// value u times cos((2x+1)uπ/2n). The even terms are a transform of half the length, and the odd ones change sign
// between the two halves of the output.
func inverseDCT(in, out *[64]float32, rows, n int) {
	const c1, c2, c3, c4, c5, c6, c7 = 0.98078528, 0.92387953, 0.83146961, 0.70710678, 0.55557023, 0.38268343, 0.19509032 // cos(kπ/16)
	for row := range rows {
		y := row & 7
		switch v := (*[8]float32)(in[8*y:]); n {
		case 1:
			out[y] = v[0]
		case 2:
			out[y], out[8+y] = v[0]+c4*v[1], v[0]-c4*v[1]
		case 4:
			e0, e1, o0, o1 := v[0]+c4*v[2], v[0]-c4*v[2], c2*v[1]+c6*v[3], c6*v[1]-c2*v[3]
			out[y], out[8+y], out[16+y], out[24+y] = e0+o0, e1+o1, e1-o1, e0-o0
		default:
			p, q, r, s := v[0]+c4*v[4], v[0]-c4*v[4], c2*v[2]+c6*v[6], c6*v[2]-c2*v[6]
			e0, e1, e2, e3 := p+r, q+s, q-s, p-r
			o0, o1 := c1*v[1]+c3*v[3]+c5*v[5]+c7*v[7], c3*v[1]-c7*v[3]-c1*v[5]-c5*v[7]
			o2, o3 := c5*v[1]-c1*v[3]+c7*v[5]+c3*v[7], c7*v[1]-c5*v[3]+c3*v[5]-c1*v[7]
			out[y], out[8+y], out[16+y], out[24+y] = e0+o0, e1+o1, e2+o2, e3+o3
			out[32+y], out[40+y], out[48+y], out[56+y] = e3-o3, e2-o2, e1-o1, e0-o0
		}
	}
}
