package picture

import (
	"image"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/media/header"
)

// axis maps one direction of a source to the target. The part from start to start+length, in the source's pixels, is shown.
type axis struct {
	source, target int
	start, length  float64
}

// reach is how far from its centre a target pixel draws on the source.
func (a axis) reach() float64 { return 2 * max(a.length/float64(a.target), 1) }

func (a axis) weightBytes() int64 { return int64(a.target) * (32 + 4*int64(2*a.reach()+2)) }

// taps are the weights of the source pixels, from first on, that make one target pixel.
type taps struct {
	first   int
	weights []float32
}

// taps gives those of the Catmull-Rom filter, which is sharp and rings little.
func (a axis) taps() []taps {
	all, reach := make([]taps, a.target), a.reach()
	weights := make([]float32, 0, a.target*int(2*reach+2))
	for i := range all {
		centre := a.start + (float64(i)+0.5)*a.length/float64(a.target) - 0.5
		first, last := max(int(math.Floor(centre-reach))+1, 0), min(int(math.Ceil(centre+reach))-1, a.source-1)
		if a.length == float64(a.target) {
			first = min(int(math.Round(centre)), a.source-1) // A crop alone keeps the exact pixels.
			last = first
		}
		begin, sum := len(weights), 0.0
		for x := first; x <= last; x++ {
			t := 2 * math.Abs(float64(x)-centre) / reach
			weight := (1.5*t-2.5)*t*t + 1
			if t > 1 {
				weight = ((2.5-0.5*t)*t-4)*t + 2
			}
			weights, sum = append(weights, float32(weight)), sum+weight
		}
		all[i] = taps{first, weights[begin:]}
		for k := range all[i].weights {
			all[i].weights[k] /= float32(sum)
		}
	}
	return all
}

type pixel [4]float32

// openRows is more than the target rows that one source row counts towards, unless the source is being stretched.
const openRows = 6

// scaler resamples a picture as its rows come from the decoder, and turns it upright. It holds a few rows of the source.
type scaler struct {
	columns, rows []taps
	orientation   header.Orientation
	// hasAlpha is false if the fourth channel is an ink. With it, colours are weighted by their alpha, which keeps
	// those of transparent pixels from bleeding into their neighbours.
	hasAlpha bool

	wide, narrow []pixel
	// sums is a ring of the target rows that are under way.
	sums [][]pixel
	// sourceRow and targetRow are the next to be read and to be finished.
	sourceRow, targetRow int
	out                  *image.NRGBA
}

func ringRows(down axis) int {
	return min(openRows*int(math.Ceil(float64(down.target)/down.length)), down.target)
}

func scalerBytes(across, down axis) int64 {
	return across.weightBytes() + down.weightBytes() + 16*int64(across.source) + int64(across.target)*(16*int64(ringRows(down)+1)+4*int64(down.target))
}

func newScaler(across, down axis, orientation header.Orientation, hasAlpha bool) *scaler {
	shown := orientation.Apply(Size{Width: across.target, Height: down.target})
	return &scaler{
		columns: across.taps(), rows: down.taps(), orientation: orientation, hasAlpha: hasAlpha,
		wide: make([]pixel, across.source), narrow: make([]pixel, across.target),
		sums: slices.Collect(slices.Chunk(make([]pixel, ringRows(down)*across.target), across.target)),
		out:  image.NewNRGBA(image.Rect(0, 0, shown.Width, shown.Height)),
	}
}

// add takes the source's next row, which has 4 bytes a pixel and is not premultiplied.
func (s *scaler) add(row []byte) {
	y := s.sourceRow
	if s.sourceRow++; s.targetRow == len(s.rows) || y < s.rows[s.targetRow].first {
		return
	}
	s.scaleAcross(row)
	for i := s.targetRow; i < len(s.rows) && s.rows[i].first <= y; i++ {
		t, sums := s.rows[i], s.sums[i%len(s.sums)][:len(s.narrow)]
		weight := t.weights[y-t.first]
		for x := range sums {
			sum, p := &sums[x], &s.narrow[x]
			sum[0], sum[1], sum[2], sum[3] = sum[0]+weight*p[0], sum[1]+weight*p[1], sum[2]+weight*p[2], sum[3]+weight*p[3]
		}
		if y-t.first == len(t.weights)-1 {
			s.finishRow(sums)
		}
	}
}

func (s *scaler) scaleAcross(row []byte) {
	last := s.columns[len(s.columns)-1]
	for x := s.columns[0].first; x < last.first+len(last.weights); x++ {
		p, w := row[4*x:4*x+4], &s.wide[x]
		w[0], w[1], w[2], w[3] = float32(p[0]), float32(p[1]), float32(p[2]), float32(p[3])
		if p[3] != 255 && s.hasAlpha {
			cover := w[3] / 255
			w[0], w[1], w[2] = w[0]*cover, w[1]*cover, w[2]*cover
		}
	}
	for x, t := range s.columns {
		var r, g, b, a float32
		pixels := s.wide[t.first:][:len(t.weights)]
		for k, weight := range t.weights {
			p := &pixels[k]
			r, g, b, a = r+weight*p[0], g+weight*p[1], b+weight*p[2], a+weight*p[3]
		}
		out := &s.narrow[x]
		out[0], out[1], out[2], out[3] = r, g, b, a
	}
}

func toByte(v float32) uint8 { return uint8(min(max(int32(v+0.5), 0), 255)) }

func (s *scaler) finishRow(sums []pixel) {
	at, right, down := 0, 4, s.out.Stride
	if s.orientation.MirrorX {
		at, right = at+right*(s.out.Rect.Dx()-1), -right
	}
	if s.orientation.MirrorY {
		at, down = at+down*(s.out.Rect.Dy()-1), -down
	}
	if s.orientation.Transpose {
		right, down = down, right
	}
	at += s.targetRow * down
	for x := range sums {
		sum, p, scale := &sums[x], s.out.Pix[at+x*right:][:4], float32(1)
		if p[3] = toByte(sum[3]); s.hasAlpha && p[3] == 0 {
			continue
		} else if s.hasAlpha {
			scale = 255 / sum[3]
		}
		p[0], p[1], p[2] = toByte(sum[0]*scale), toByte(sum[1]*scale), toByte(sum[2]*scale)
	}
	clear(sums)
	s.targetRow++
}
