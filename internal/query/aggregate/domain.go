package aggregate

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/query/columnar"
	"github.com/lanceql/lanceql/lance"
)

// value is a non-null value of any type, in a form that compares as the value does.
type value struct {
	rank int64  // what a vector holds in Ints, a boolean's 0 or 1, or a float's columnar.FloatRank
	text string // text, or a decimal's key
}

func (v value) compare(other value) int {
	return cmp.Or(cmp.Compare(v.rank, other.rank), strings.Compare(v.text, other.text))
}

// domain knows what a column's values mean.
type domain struct {
	// Type is that of the values described: a list's items for a path through it, and integers for sizes.
	columnar.Type
	dataType  arrow.DataType
	extension string
	// bySize is true when the values are the sizes of blobs or binary.
	bySize bool
}

func domainOf(column *lance.Column) domain {
	d := domain{Type: columnar.TypeOf(column), dataType: column.Type, extension: column.Extension}
	for range column.ListDepth {
		d.Type = *d.Item
	}
	if d.Kind == columnar.Blob || d.Kind == columnar.Binary {
		return domain{Type: columnar.Type{Kind: columnar.Int}, dataType: arrow.PrimitiveTypes.Int64, bySize: true}
	}
	return d
}

// isScalar is false for types of which only nulls are counted.
func (d *domain) isScalar() bool { return d.Kind != columnar.Null && d.Kind < columnar.List }

// hasAxis reports whether values lie on a line that can be divided into bins.
func (d *domain) hasAxis() bool { return d.IsNumber() || d.IsTemporal() }

func (d *domain) hasSum() bool {
	return d.IsNumber() || d.Kind == columnar.Duration || d.Kind == columnar.Bool
}

// isHeldAsText reports whether a value is its text, and not its rank.
func (d *domain) isHeldAsText() bool {
	return d.Kind == columnar.Text || d.Kind == columnar.Binary || d.Kind == columnar.Decimal
}

// nanRank is the columnar.FloatRank of every NaN.
const nanRank = math.MaxInt64

func (d *domain) isNaN(v value) bool { return d.Kind == columnar.Float && v.rank == nanRank }

func (d *domain) isFinite(v value) bool {
	return d.Kind != columnar.Float || cell.IsFinite(columnar.FloatOfRank(v.rank))
}

// float is v as a number.
func (d *domain) float(v value, scratch *big.Int) float64 {
	switch d.Kind {
	case columnar.Float:
		return columnar.FloatOfRank(v.rank)
	case columnar.Uint:
		return float64(uint64(v.rank ^ columnar.UintBias))
	case columnar.Decimal:
		return columnar.DecimalToFloat(columnar.DecimalOfKey(scratch, v.text), d.Scale)
	default:
		return float64(v.rank)
	}
}

// steps sets z to the whole number that holds v, which is not a float.
func (d *domain) steps(z *big.Int, v value) *big.Int {
	if d.Kind == columnar.Decimal {
		return columnar.DecimalOfKey(z, v.text)
	}
	return z.SetInt64(v.rank)
}

func (d *domain) ofSteps(steps *big.Int) value {
	if d.Kind == columnar.Decimal {
		return value{text: string(columnar.AppendDecimalKey(nil, steps))}
	}
	return value{rank: steps.Int64()}
}

// json writes v as a cell of the column is written, by way of an array that holds it alone.
func (d *domain) json(v value) (json.RawMessage, error) {
	if d.Kind == columnar.Text {
		return cell.AppendStringOrJSON(nil, v.text, d.extension)
	}
	dataType, raw := d.dataType, []byte(v.text)
	switch {
	case d.Kind != columnar.Binary:
		raw = d.littleEndian(v)
	case len(raw) == 0:
		return json.RawMessage(`""`), nil
	default:
		dataType = &arrow.FixedSizeBinaryType{ByteWidth: len(raw)}
	}
	one := array.MakeFromData(array.NewData(dataType, 1, []*memory.Buffer{nil, memory.NewBufferBytes(raw)}, nil, 0, 0))
	return cell.AppendJSON(nil, &lance.Column{Type: dataType, Extension: d.extension}, one, 0, nil)
}

// littleEndian is v as Arrow holds it, extended to the width of the widest type.
func (d *domain) littleEndian(v value) []byte {
	bits := new(big.Int)
	switch d.Kind {
	case columnar.Float:
		bits.SetUint64(d.Precision.Bits(columnar.FloatOfRank(v.rank)))
	case columnar.Uint:
		bits.SetInt64(v.rank ^ columnar.UintBias)
	default:
		d.steps(bits, v)
	}
	const widest = 32
	raw := bits.Mod(bits, new(big.Int).Lsh(big.NewInt(1), 8*widest)).FillBytes(make([]byte, widest)) // two's complement
	slices.Reverse(raw)
	return raw
}
