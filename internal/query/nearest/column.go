package nearest

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// vectorColumn is a column whose cells are vectors, or lists of them.
type vectorColumn struct {
	*lance.Column
	dimension int
	// component is a number's type. FIXED_SIZE_BINARY stands for bfloat16.
	component arrow.FixedWidthDataType
	// multi is set when a cell is a list of vectors.
	multi bool
}

func findColumn(t *lance.Table, name string) (vectorColumn, error) {
	column, err := t.Column(name)
	if err != nil {
		return vectorColumn{}, err
	}
	if vectors, ok := asVectors(column); ok {
		return vectors, nil
	}
	hint := "this table has none"
	if paths := VectorPaths(t.Columns()); len(paths) > 0 {
		hint = "use one of " + strings.Join(paths[:min(len(paths), 10)], ", ")
	}
	return vectorColumn{}, errcode.New(errcode.BadInput,
		"nearest: column %q is not a vector column (a fixed-size list of numbers); %s", column.Path, hint)
}

func asVectors(column *lance.Column) (vectorColumn, bool) {
	cell, depth := column.Type, column.ListDepth
	if cell.ID() == arrow.LIST || cell.ID() == arrow.LARGE_LIST {
		cell = cell.(arrow.ListLikeType).Elem()
		depth++
	}
	list, ok := cell.(*arrow.FixedSizeListType)
	if !ok || depth > 1 || list.Len() == 0 {
		return vectorColumn{}, false
	}
	extension, _ := list.ElemField().Metadata.GetValue("ARROW:extension:name")
	if id := list.Elem().ID(); !arrow.IsFloating(id) && !arrow.IsInteger(id) && extension != lance.ExtensionBFloat16 {
		return vectorColumn{}, false
	}
	return vectorColumn{column, int(list.Len()), list.Elem().(arrow.FixedWidthDataType), depth == 1}, true
}

// VectorPaths lists the columns, at any depth, that can be searched.
func VectorPaths(columns []*lance.Column) []string {
	var paths []string
	for _, column := range columns {
		if _, ok := asVectors(column); ok {
			paths = append(paths, column.Path)
		} else {
			paths = append(paths, VectorPaths(column.Children)...)
		}
	}
	return paths
}

// cells gives the bytes of the vectors in one array of a vectorColumn.
type cells struct {
	lists      array.ListLike // nil unless a cell is a list of vectors
	vectors    *array.FixedSizeList
	components arrow.Array
	bytes      []byte // from the first of components on

	dimension, width            int
	nullVectors, nullComponents bool
	scratch                     []byte
}

func (c *cells) load(column vectorColumn, values arrow.Array) {
	if column.multi {
		c.lists = values.(array.ListLike)
		values = c.lists.ListValues()
	}
	c.vectors = values.(*array.FixedSizeList)
	c.components = c.vectors.ListValues()
	c.dimension, c.width = column.dimension, column.component.Bytes()
	c.nullVectors, c.nullComponents = c.vectors.NullN() > 0, c.components.NullN() > 0
	c.bytes = nil
	if data := c.components.Data(); data.Buffers()[1] != nil {
		c.bytes = data.Buffers()[1].Bytes()[data.Offset()*c.width:]
	}
}

// span is the range of vectors that a row holds.
func (c *cells) span(row int) (start, end int) {
	if c.lists == nil {
		return row, row + 1
	}
	if c.lists.IsNull(row) {
		return 0, 0
	}
	from, to := c.lists.ValueOffsets(row)
	return int(from), int(to)
}

// vector is nil for a null vector, and valid until the next call. A null component reads as zero.
func (c *cells) vector(i int) []byte {
	if c.nullVectors && c.vectors.IsNull(i) {
		return nil
	}
	first := (c.vectors.Offset() + i) * c.dimension
	vector := c.bytes[first*c.width : (first+c.dimension)*c.width]
	if !c.nullComponents {
		return vector
	}
	c.scratch = append(c.scratch[:0], vector...)
	for j := range c.dimension {
		if c.components.IsNull(first + j) {
			clear(c.scratch[j*c.width : (j+1)*c.width])
		}
	}
	return c.scratch
}
