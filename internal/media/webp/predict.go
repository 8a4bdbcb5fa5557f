package webp

// mode is a way to predict a block from the samples above it and to its left. Whole macroblocks have only the first four.
type mode uint8

const (
	modeDC mode = iota
	modeTrueMotion
	modeVertical
	modeHorizontal
	modeRightDown
	modeVerticalRight
	modeLeftDown
	modeVerticalLeft
	modeHorizontalDown
	modeHorizontalUp
	modeCount
)

func clamp(v int32) int32 { return min(max(v, 0), 255) }

// predictSquare predicts side×side subblocks, whose corner is at (x, y), as one.
func predictSquare(p plane, x, y, side int, m mode, out []block) {
	at := p.index(x, y)
	above, corner := p.pix[at-p.stride:][:4*side], int32(p.pix[at-p.stride-1])
	var sum, count int32
	for i := range 4 * side {
		if y > 0 {
			sum, count = sum+int32(above[i]), count+1
		}
		if x > 0 {
			sum, count = sum+int32(p.pix[at+i*p.stride-1]), count+1
		}
	}
	mean := int32(128)
	if count > 0 {
		mean = (sum + count/2) / count
	}
	for row := range 4 * side {
		left := int32(p.pix[at+row*p.stride-1])
		for column, top := range above {
			value := mean
			switch m {
			case modeTrueMotion:
				value = clamp(left + int32(top) - corner)
			case modeVertical:
				value = int32(top)
			case modeHorizontal:
				value = left
			}
			out[row>>2*side+column>>2][row&3<<2|column&3] = value
		}
	}
}

// A subblock's edge has 13 samples: 4 up its left side, its corner, and 8 along its top. The directional modes copy from
// a list that has, at i, the edge smoothed about sample i; at 15, sample 0; and at 16+i, the mean of samples i and i+1.
var directions = [modeCount][16]uint8{
	modeVertical:       {5, 6, 7, 8, 5, 6, 7, 8, 5, 6, 7, 8, 5, 6, 7, 8},
	modeHorizontal:     {3, 3, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0},
	modeRightDown:      {4, 5, 6, 7, 3, 4, 5, 6, 2, 3, 4, 5, 1, 2, 3, 4},
	modeVerticalRight:  {20, 21, 22, 23, 4, 5, 6, 7, 3, 20, 21, 22, 2, 4, 5, 6},
	modeLeftDown:       {6, 7, 8, 9, 7, 8, 9, 10, 8, 9, 10, 11, 9, 10, 11, 12},
	modeVerticalLeft:   {21, 22, 23, 24, 6, 7, 8, 9, 22, 23, 24, 10, 7, 8, 9, 11},
	modeHorizontalDown: {19, 4, 5, 6, 18, 3, 19, 4, 17, 2, 18, 3, 16, 1, 17, 2},
	modeHorizontalUp:   {18, 2, 17, 1, 17, 1, 16, 0, 16, 0, 15, 15, 15, 15, 15, 15},
}

// predictSubblock gives every prediction of the subblock at an index. The four samples above and to its right are at beyond.
func predictSubblock(p plane, at, beyond int, out *[modeCount]block) {
	var edge [13]int32
	edge[4] = int32(p.pix[at-p.stride-1])
	sum := int32(4)
	for i := range 4 {
		edge[3-i], edge[5+i], edge[9+i] = int32(p.pix[at+i*p.stride-1]), int32(p.pix[at-p.stride+i]), int32(p.pix[beyond+i])
		sum += edge[3-i] + edge[5+i]
	}
	list := [32]int32{15: edge[0]}
	for i, sample := range edge {
		next := edge[min(i+1, len(edge)-1)]
		list[i], list[16+i] = (edge[max(i-1, 0)]+2*sample+next+2)>>2, (sample+next+1)>>1
	}
	for i := range 16 {
		out[modeDC][i], out[modeTrueMotion][i] = sum>>3, clamp(edge[3-i>>2]+edge[5+i&3]-edge[4])
	}
	for m := modeVertical; m < modeCount; m++ {
		for i, from := range &directions[m] {
			out[m][i] = list[from&31]
		}
	}
}

func squaredError(a, b *block) (sum int32) {
	for i := range a {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return sum
}
