package query

import (
	"slices"
	"testing"
)

func TestThePlannerAnswersSystemColumnsWithoutAScan(t *testing.T) {
	table, _ := steps(t)
	for sql, want := range map[string]struct {
		candidates []uint64 // nil for every row
		remaining  []string // the columns that are still to be read
	}{
		"_rowoffset = 7":                                     {[]uint64{7}, nil},
		"_rowid IN (4, 5, 6)":                                {[]uint64{4, 5}, nil}, // the second is deleted
		"_rowaddr = 3 OR _rowoffset = 9":                     {[]uint64{3, 9}, nil},
		"_rowoffset IN (1, 2) AND step > 0":                  {[]uint64{1, 2}, []string{"step"}},
		"NOT (NOT _rowoffset = 1 OR step = 0)":               {[]uint64{1}, []string{"_rowoffset", "step"}},
		"(_rowoffset = 1 AND step > 0) OR _rowoffset = 2":    {[]uint64{1, 2}, []string{"_rowoffset", "step"}},
		"_rowoffset = 1 OR step = 0":                         {nil, []string{"_rowoffset", "step"}},
		"_rowoffset NOT IN (1, 2)":                           {nil, []string{"_rowoffset"}},
		"_rowoffset = 1 AND _rowoffset = 2 AND name IS NULL": {[]uint64{}, []string{"name"}},
	} {
		rows := must(where(t, table, sql).plan(t.Context()))
		var remaining []string
		for _, column := range rows.Condition.Columns() {
			remaining = append(remaining, column.Path)
		}
		if (rows.Mask == nil) != (want.candidates == nil) || rows.Mask != nil && !slices.Equal(rows.Mask.ToArray(), want.candidates) || !slices.Equal(remaining, want.remaining) {
			t.Errorf("%s: the candidates are %v, and %v are read", sql, rows.Mask, remaining)
		}
	}
}
