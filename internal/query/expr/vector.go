package expr

import (
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

var errUnequalLengths = badInput("two lists of numbers differ in length").suggest("give a vector with as many numbers as the column's have")

// vectorsOf converts the items of lists of numbers to float64.
func vectorsOf(lists ...*node) ([]*node, error) {
	vectors := make([]*node, len(lists))
	for i, a := range lists {
		if !a.Item.IsNumber() && (a.Item.Kind != columnar.Null || a.constant != nil && !a.isNull() && len(a.constant.items) > 0 && !a.constant.items[0].isNull()) {
			return nil, badInput("%s is not a list of numbers", describe(a)).suggest("write a vector as in [0.5, 1.0]")
		}
		vectors[i] = convert(a, listOfType(floatType))
	}
	return vectors, nil
}

// floats gives the numbers of a list of them, with their validity.
func (r *row) floats(k int) (numbers []float64, valid []uint8) {
	if l := r.list(k); l.len() > 0 && r.spend(l.len()) {
		return l.items.Floats[l.Start:l.End], l.items.Valid[l.Start:l.End]
	}
	return nil, nil
}

// vector is floats for a function that is null if any number is.
func (r *row) vector(k int) (numbers []float64, ok bool) {
	numbers, valid := r.floats(k)
	return numbers, !slices.Contains(valid, 0)
}

// vectorMeasure builds a function of two vectors of one length.
func vectorMeasure(measure func(x, y []float64) (float64, bool)) builder {
	return func(args []*node) (*node, error) {
		vectors, err := vectorsOf(args...)
		if err != nil {
			return nil, err
		}
		return mapRows(floatType, vectors, func(r *row) (float64, bool) {
			x, hasX := r.vector(0)
			y, hasY := r.vector(1)
			if !hasX || !hasY || !r.require(len(x) == len(y), errUnequalLengths) {
				return 0, false
			}
			return measure(x, y)
		}), nil
	}
}

// The conversions of products below keep them from being fused with the sums, which only some CPUs do.

func euclideanDistance(x, y []float64) (sum float64, _ bool) {
	for j := range x {
		sum += float64((x[j] - y[j]) * (x[j] - y[j]))
	}
	return math.Sqrt(sum), true
}

func innerProduct(x, y []float64) (sum float64, _ bool) {
	for j := range x {
		sum += float64(x[j] * y[j])
	}
	return sum, true
}

func norm(x []float64) float64 {
	squares, _ := innerProduct(x, x)
	return math.Sqrt(squares)
}

// cosineDistance is null for a vector of zeros.
func cosineDistance(x, y []float64) (float64, bool) {
	product, _ := innerProduct(x, y)
	a, b := norm(x), norm(y)
	return 1 - product/(a*b), a != 0 && b != 0
}

// reduced builds the sum, the product or the mean of the numbers that are not null. It is null if there are none.
func reduced(op string, isMean bool) builder {
	combine := floatOperators[op]
	return func(args []*node) (*node, error) {
		vectors, err := vectorsOf(args...)
		if err != nil {
			return nil, err
		}
		return mapRows(floatType, vectors, func(r *row) (total float64, _ bool) {
			numbers, valid := r.floats(0)
			count := 0
			for j, x := range numbers {
				if valid[j] != 0 {
					if count++; count > 1 {
						x = combine(total, x)
					}
					total = x
				}
			}
			if isMean {
				total /= float64(count)
			}
			return total, count > 0
		}), nil
	}
}

// itemwise builds array_add and array_subtract.
func itemwise(op string) builder {
	combine := floatOperators[op]
	return func(args []*node) (*node, error) {
		vectors, err := vectorsOf(args...)
		if err != nil {
			return nil, err
		}
		return mapLists(floatType, vectors, func(r *row, w listWriter) bool {
			x, hasX := r.floats(0)
			y, hasY := r.floats(1)
			for j := 0; r.require(len(x) == len(y), errUnequalLengths) && j < len(x); j++ {
				w.addFloat(combine(x[j], y[j]), hasX[j]&hasY[j] != 0)
			}
			return true
		}), nil
	}
}

func scaled(args []*node) (*node, error) {
	vectors, err := vectorsOf(args[0])
	if err != nil {
		return nil, err
	}
	return mapLists(floatType, append(vectors, convert(args[1], floatType)), func(r *row, w listWriter) bool {
		numbers, valid := r.floats(0)
		for j, x := range numbers {
			w.addFloat(x*r.float(1), valid[j] != 0)
		}
		return true
	}), nil
}

// normalized is null for a vector of zeros.
func normalized(args []*node) (*node, error) {
	vectors, err := vectorsOf(args...)
	if err != nil {
		return nil, err
	}
	return mapLists(floatType, vectors, func(r *row, w listWriter) bool {
		numbers, ok := r.vector(0)
		length := norm(numbers)
		for _, x := range numbers {
			w.addFloat(x/length, true)
		}
		return ok && (length != 0 || len(numbers) == 0)
	}), nil
}
