package query

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/limits"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// smallMeter refuses any one reservation above its size.
type smallMeter int64

func (smallMeter) Read(int64) {}

func (m smallMeter) Reserve(bytes int64) error {
	if bytes > int64(m) {
		return lance.ErrTooLarge
	}
	return nil
}

func TestComputedValuesThatAreTooLargeTogetherComeInSmallerBatches(t *testing.T) {
	table := testtables.OpenAt(t, testtables.Path(t, "items"))
	view := &View{table: table, tx: Begin(Config{Limits: limits.Default()}, role.User{})}
	export := must(view.Export(t.Context(), ExportRequest{Columns: []string{"id"}, Computed: []ComputedColumn{{"twice", "id * 2"}}}))
	var rows int64
	err := export.Each(lance.WithMeter(t.Context(), smallMeter(400)), BatchSize{}, func(record arrow.RecordBatch) error {
		if record.NumRows() > 25 {
			t.Errorf("a batch has %d rows", record.NumRows())
		}
		for i, id := range record.Column(0).(*array.Int64).Int64Values() {
			if twice := record.Column(1).(*array.Int64).Value(i); id != rows || twice != 2*rows {
				t.Errorf("row %d is %d, %d", rows, id, twice)
			}
			rows++
		}
		return nil
	})
	if err != nil || rows != table.RowCount() {
		t.Errorf("%d rows, then %v", rows, err)
	}
}
