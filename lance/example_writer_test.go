package lance_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/lanceql/lanceql/lance"
)

func ExampleWriter() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	reader := lance.NewReader(lance.Options{})
	defer func() { _ = reader.Close() }()
	writer := lance.NewWriter(reader)

	schema := arrow.NewSchema([]arrow.Field{{Name: "word", Type: arrow.BinaryTypes.String}}, nil)
	rows := array.NewJSONReader(strings.NewReader(`{"word": "one"} {"word": "two"} {"word": "three"}`), schema)
	table, err := writer.Create(ctx, dir+"/words.lance", rows, lance.CreateOptions{})
	check(err)

	// A new column is null. Fill it in the first and the last row of fragment 0.
	table, err = writer.AddColumns(ctx, table, arrow.Field{Name: "length", Type: arrow.PrimitiveTypes.Int64, Nullable: true})
	check(err)
	replacement, err := writer.Replace(table, "length", 0)
	check(err)
	lengths, _, err := array.FromJSON(memory.DefaultAllocator, arrow.PrimitiveTypes.Int64, strings.NewReader("[3, 5]"))
	check(err)
	check(replacement.Stage(ctx, []uint32{0, 2}, lengths))
	table, err = replacement.Commit(ctx)
	check(err)

	batch, err := table.Take(ctx, lance.Offsets(0, 1, 2), table.Columns()...)
	check(err)
	fmt.Println(table.Version(), batch.Column(0), batch.Column(1))
	// Output: 3 ["one" "two" "three"] [3 (null) 5]
}
