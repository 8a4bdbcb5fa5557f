package response

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

func (s *rowSet) compileVector(f selected, column *lance.Column) (writer[int], error) {
	write := object(f, []string{"Vector"}, compileVectorField)
	return s.compileFitting(column, cell.IsNumberList(column.Type), "a list of numbers", func(o *output, values arrow.Array, i int) error {
		vector, _ := cell.VectorAt(values, i)
		return write(o, vector)
	})
}

// compileVectorField leaves the components that are null or not finite out of every figure.
func compileVectorField(f selected) (writer[cell.Vector], error) {
	switch f.Name {
	case "dimension":
		return func(o *output, v cell.Vector) error { return o.int(int64(v.Len())) }, nil
	case "values":
		first, err := f.arguments().count("first")
		return func(o *output, v cell.Vector) error {
			n := v.Len()
			if first != nil {
				n = int(min(*first, int64(n)))
			}
			return o.list(n, false, func(o *output, k int) error {
				o.buf = v.AppendComponent(o.buf, k)
				return nil
			})
		}, err
	case "min":
		return extreme(func(a, b float64) bool { return a < b }), nil
	case "max":
		return extreme(func(a, b float64) bool { return a > b }), nil
	case "mean":
		return func(o *output, v cell.Vector) error {
			sum, _, n := sums(v)
			return o.float(sum / n)
		}, nil
	case "norm":
		return func(o *output, v cell.Vector) error {
			_, squares, n := sums(v)
			if n == 0 {
				return o.null()
			}
			return o.float(math.Sqrt(squares))
		}, nil
	}
	return nil, nil
}

func sums(v cell.Vector) (sum, squares, n float64) {
	for k := range v.Len() {
		if component, ok := v.Float(k); ok {
			sum, squares, n = sum+component, squares+component*component, n+1
		}
	}
	return sum, squares, n
}

// extreme writes the component itself, so that it has the same digits as in values.
func extreme(beats func(a, b float64) bool) writer[cell.Vector] {
	return func(o *output, v cell.Vector) error {
		place, best := -1, 0.0
		for k := range v.Len() {
			if component, ok := v.Float(k); ok && (place < 0 || beats(component, best)) {
				place, best = k, component
			}
		}
		if place < 0 {
			return o.null()
		}
		o.buf = v.AppendComponent(o.buf, place)
		return nil
	}
}
