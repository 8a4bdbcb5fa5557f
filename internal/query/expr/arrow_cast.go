package expr

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/query/columnar"
)

// arrowCast builds arrow_cast, or arrow_try_cast, which is lenient.
func arrowCast(lenient bool) builder {
	return func(args []*node) (*node, error) {
		a, name := args[0], args[1].constant.text
		if to, known := sqlTypes[strings.ToLower(name)]; known && namedArrowTypes[strings.ToLower(name)] == nil {
			to.lenient = lenient
			return cast(a, to)
		}
		if strings.HasPrefix(name, "Interval(") && a.Kind == columnar.Text && a.constant != nil {
			return interval(a.constant.text)
		}
		t, err := parseArrowType(name)
		if err != nil {
			return nil, err
		}
		return castToArrow(a, t, lenient)
	}
}

func castToArrow(a *node, t arrow.DataType, lenient bool) (*node, error) {
	to := targetOf(t)
	to.lenient = lenient
	lists, isList := t.(arrow.ListLikeType)
	if !isList || a.Kind == columnar.Null {
		return cast(a, to)
	}
	if a.Kind != columnar.List {
		a, _ = listRepeat([]*node{a, integer(1)})
	}
	n, err := mapItems(a, func(item *node) (*node, error) { return castToArrow(item, lists.Elem(), lenient) })
	if fixed, isFixed := t.(*arrow.FixedSizeListType); isFixed && err == nil {
		n = eachRow(n.Type, []*node{n}, nil, func(r *row, out *columnar.Values) bool {
			copyValue(out, r.i, r.value(0).Values, r.i, columnar.List)
			return to.converted(r.frame, r.list(0).len() == int(fixed.Len()))
		})
	}
	return declare(n, t), err
}

// namedArrowTypes has the types without parameters. A view gives the values of the plain type.
var namedArrowTypes = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "date32": arrow.FixedWidthTypes.Date32, "date64": arrow.FixedWidthTypes.Date64,
	"int8": signedTypes[8], "int16": signedTypes[16], "int32": signedTypes[32], "int64": signedTypes[64],
	"uint8": unsignedTypes[8], "uint16": unsignedTypes[16], "uint32": unsignedTypes[32], "uint64": unsignedTypes[64],
	"float16": arrow.FixedWidthTypes.Float16, "float32": arrow.PrimitiveTypes.Float32, "float64": arrow.PrimitiveTypes.Float64,
	"utf8": arrow.BinaryTypes.String, "utf8view": arrow.BinaryTypes.String, "largeutf8": arrow.BinaryTypes.LargeString,
	"binary": arrow.BinaryTypes.Binary, "binaryview": arrow.BinaryTypes.Binary, "largebinary": arrow.BinaryTypes.LargeBinary,
}

var arrowUnits = map[string]arrow.TimeUnit{
	"second": arrow.Second, "millisecond": arrow.Millisecond, "microsecond": arrow.Microsecond, "nanosecond": arrow.Nanosecond,
}

// arrowTypeParser reads a type as Arrow's Rust library writes it, in its present form and in its older one:
//
//	Timestamp(ms, "UTC")               Timestamp(Millisecond, Some("UTC"))
//	FixedSizeList(3 x non-null Int8)   FixedSizeList(3, Int8)
type arrowTypeParser struct {
	parser
	valid bool
	zone  error
}

func parseArrowType(name string) (arrow.DataType, error) {
	const maxLength = 1000 // which also bounds the nesting
	tokens, err := lex(strings.ReplaceAll(name, "field:", "field"))
	if err == nil && len(name) <= maxLength {
		p := arrowTypeParser{parser: parser{tokens: tokens}, valid: true}
		if t := p.dataType(); p.valid && p.err == nil && p.peek(0).kind == endToken {
			return t, p.zone
		}
	}
	return nil, unsupported("the type %s", excerpt(name)).
		suggest(`name any Arrow type but a struct, a map or a union, as in Int32, Decimal128(8, 2), Timestamp(ms, "UTC") or List(Utf8)`)
}

func (p *arrowTypeParser) require(ok bool) { p.valid = p.valid && ok }

func (p *arrowTypeParser) number(low, high int) int {
	sign := 1
	if p.accept("-") {
		sign = -1
	}
	n, err := strconv.Atoi(p.next().text)
	p.require(err == nil && low <= sign*n && sign*n <= high)
	return sign * n
}

func (p *arrowTypeParser) unit() arrow.TimeUnit {
	unit, known := arrowUnits[unitName(strings.Replace(p.next().text, "µ", "u", 1))]
	p.require(known)
	return unit
}

func (p *arrowTypeParser) dataType() arrow.DataType {
	name := p.next().key
	if t := namedArrowTypes[name]; t != nil {
		return t
	}
	if p.require(p.accept("(")); !p.valid {
		return arrow.Null
	}
	t := p.parameterized(name)
	p.require(p.accept(")"))
	return t
}

func (p *arrowTypeParser) parameterized(name string) arrow.DataType {
	const maxWidth = 1 << 30
	switch name {
	case "decimal32", "decimal64", "decimal128", "decimal256":
		digits := p.number(1, decimal256Digits)
		p.require(p.accept(","))
		if scale := p.number(-decimal256Digits, digits); name != "decimal256" {
			return decimalType(digits, scale)
		} else {
			return &arrow.Decimal256Type{Precision: int32(digits), Scale: int32(scale)}
		}
	case "fixedsizebinary":
		return &arrow.FixedSizeBinaryType{ByteWidth: p.number(1, maxWidth)}
	case "timestamp":
		return &arrow.TimestampType{Unit: p.unit(), TimeZone: p.zoneName()}
	case "time32", "time64":
		return widestArrowType(columnar.Type{Kind: columnar.Time, Unit: int64(p.unit().Multiplier())})
	case "duration":
		return &arrow.DurationType{Unit: p.unit()}
	case "dictionary": // its values are what counts
		p.require(arrow.IsInteger(p.dataType().ID()) && p.accept(","))
		return p.dataType()
	case "list", "listview":
		return arrow.ListOf(p.item())
	case "largelist", "largelistview":
		return arrow.LargeListOf(p.item())
	case "fixedsizelist":
		size := p.number(1, maxWidth)
		if p.require(p.accept(",") || p.accept("x")); p.valid {
			return arrow.FixedSizeListOf(int32(size), p.item())
		}
	}
	p.valid = false
	return arrow.Null
}

func (p *arrowTypeParser) zoneName() string {
	if !p.accept(",") || p.accept("none") {
		return ""
	}
	wrapped := p.accept("some", "(")
	name := p.next()
	p.require(name.kind == quotedToken && (!wrapped || p.accept(")")))
	if _, known := zoneNamed(name.text); !known || columnar.TypeOfArrow(&arrow.TimestampType{TimeZone: name.text}).Zone == columnar.UnknownZone {
		p.zone = unknownZone(name.text)
	}
	return name.text
}

// item reads the type of a list's items, and passes over their name and whether they may be null.
func (p *arrowTypeParser) item() arrow.DataType {
	_ = p.accept("non", "-", "null") || p.accept("nullable")
	t := p.dataType()
	if p.accept(",", "field") {
		p.next()
	}
	return t
}
