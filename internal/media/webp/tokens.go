package webp

import "math/bits"

// The kinds of block, each with probabilities of its own.
const (
	kindAfterFirsts = iota // luma whose first coefficient is written elsewhere
	kindFirsts
	kindChroma
	kindLuma
)

// bands is by a coefficient's place in zigzag order.
var bands = [16]uint8{0, 1, 2, 3, 6, 4, 5, 6, 6, 6, 6, 6, 6, 6, 6, 7}

// A level of 5 or more is written as a category, and then its distance from the category's base, with these probabilities.
var categories = []struct {
	base          int
	probabilities []uint8
}{
	{5, []uint8{159}},
	{7, []uint8{165, 145}},
	{11, []uint8{173, 148, 140}},
	{19, []uint8{176, 155, 140, 135}},
	{35, []uint8{180, 157, 141, 134, 130}},
	{67, []uint8{254, 254, 243, 230, 196, 177, 153, 140, 133, 130, 129}},
}

// tokenCoder writes levels if it has a writer, and otherwise counts the branches that they take.
type tokenCoder struct {
	writer        *boolWriter
	probabilities tokenTable[uint8]
	counts        tokenTable[[2]int32]
}

// block follows the token tree of section 13.2. context is how many of the blocks above and to the left have any level
// but 0. It returns 1 if this one has.
func (c *tokenCoder) block(kind int, context uint8, l *levels) uint8 {
	first, end := 0, len(l)
	if kind == kindAfterFirsts {
		first = 1
	}
	for end > first && l[end-1] == 0 {
		end--
	}
	var band uint8
	branch := func(node int, bit bool) bool {
		switch {
		case c.writer != nil:
			c.writer.put(bit, c.probabilities[kind][band][context][node])
		case bit:
			c.counts[kind][band][context][node][1]++
		default:
			c.counts[kind][band][context][node][0]++
		}
		return bit
	}
	for n := first; n < len(l); n++ {
		// A block cannot end after a zero, so the question is left out there.
		if band = bands[n]; (n == first || l[n-1] != 0) && !branch(0, n < end) {
			break
		}
		level, category := int(max(l[n], -l[n])), -1
		for category+1 < len(categories) && level >= categories[category+1].base {
			category++
		}
		switch {
		case !branch(1, level > 0), !branch(2, level > 1):
		case !branch(3, level > 4):
			if branch(4, level > 2) {
				branch(5, level > 3)
			}
		case !branch(6, category > 1):
			branch(7, category == 1)
		default:
			branch(8, category > 3)
			branch(8+category/2, category%2 == 1)
		}
		if context = uint8(min(level, 2)); level > 0 && c.writer != nil {
			c.writer.putRemainder(level, category)
			c.writer.put(l[n] < 0, evenOdds)
		}
	}
	return uint8(min(end-first, 1))
}

func (w *boolWriter) putRemainder(level, category int) {
	if category < 0 {
		return
	}
	c := categories[category]
	for i, probability := range c.probabilities {
		w.put((level-c.base)>>(len(c.probabilities)-1-i)&1 != 0, probability)
	}
}

// side says which blocks along one side of a macroblock have any level but 0.
type side struct {
	firsts uint8
	luma   [4]uint8
	chroma [2][2]uint8
}

// all codes the macroblocks in order. An empty one is left out, as its flag among the modes says.
func (c *tokenCoder) all(macroblocks []macroblock, across int) {
	tops := make([]side, across)
	var left side
	code := func(kind int, above, left *uint8, l *levels) {
		*above = c.block(kind, *above+*left, l)
		*left = *above
	}
	for i := range macroblocks {
		m, above := &macroblocks[i], &tops[i%across]
		if i%across == 0 {
			left = side{}
		}
		if m.isEmpty() {
			if *above, left = (side{firsts: above.firsts}), (side{firsts: left.firsts}); !m.split {
				above.firsts, left.firsts = 0, 0
			}
			continue
		}
		kind := kindLuma
		if !m.split {
			kind = kindAfterFirsts
			code(kindFirsts, &above.firsts, &left.firsts, &m.firsts)
		}
		for k := range m.luma {
			code(kind, &above.luma[k%4], &left.luma[k/4], &m.luma[k])
		}
		for k := range 8 {
			code(kindChroma, &above.chroma[k/4][k%2], &left.chroma[k/4][k/2%2], &m.chroma[k/4][k%4])
		}
	}
}

// adapt writes the probabilities that save more than it costs to state them.
func (c *tokenCoder) adapt(w *boolWriter) {
	c.probabilities = defaultTokenProbabilities
	for i := range 4 * 8 * 3 * 11 {
		kind, band, context, node := i/264, i/33%8, i/11%3, i%11
		current, odds, count := &c.probabilities[kind][band][context][node], updateProbabilities[kind][band][context][node], c.counts[kind][band][context][node]
		cost := func(p uint8) float32 { return float32(count[0])*bitCost(false, p) + float32(count[1])*bitCost(true, p) }
		best := probabilityOf(int(count[0]), int(count[1]))
		update := cost(best)+8+bitCost(true, odds) < cost(*current)+bitCost(false, odds)
		if w.put(update, odds); update {
			*current = best
			w.putNumber(int(best), 8)
		}
	}
}

// estimateBits is a rough price, good enough to choose between two ways of coding a macroblock.
func estimateBits(l *levels) float32 {
	total, zeros := 1, 0
	for _, level := range l {
		if level == 0 {
			zeros++
			continue
		}
		total, zeros = total+zeros+2+2*bits.Len16(uint16(max(level, -level))), 0
	}
	return float32(total)
}
