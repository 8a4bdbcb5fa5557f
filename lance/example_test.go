package lance_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance"
)

func Example() {
	ctx := context.Background()
	reader := lance.NewReader(lance.Options{})
	defer reader.Close()

	table, err := reader.Open(ctx, "../testdata/tables/items.lance", lance.At{})
	if err != nil {
		log.Fatal(err)
	}
	columns, err := table.Select("id", "label", "size.width")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := table.Take(ctx, lance.Offsets(250, 9, 1), columns...)
	if err != nil {
		log.Fatal(err)
	}
	for i, values := range rows.Columns() {
		fmt.Println(rows.ColumnName(i), values)
	}
	// Output:
	// id [250 9 1]
	// label ["dog" (null) "dog"]
	// size.width [350 109 101]
}

func ExampleReader_Open() {
	ctx := context.Background()
	reader := lance.NewReader(lance.Options{})
	defer reader.Close()

	for _, at := range []lance.At{{}, {Tag: "first"}, {Branch: "experiment"}, {Version: 99}} {
		table, err := reader.Open(ctx, "../testdata/tables/history.lance", at)
		if errors.Is(err, lance.ErrNotFound) {
			fmt.Println(err)
			continue
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println("version", table.Version(), "has", table.RowCount(), "rows")
	}
	// Output:
	// version 4 has 5 rows
	// version 1 has 3 rows
	// version 3 has 8 rows
	// table "history": version 99 does not exist; the latest is 4
}

func ExampleTable_Scan() {
	ctx := context.Background()
	table, err := lance.NewReader(lance.Options{}).Open(ctx, "../testdata/tables/items.lance", lance.At{})
	if err != nil {
		log.Fatal(err)
	}
	columns, err := table.Select("id")
	if err != nil {
		log.Fatal(err)
	}
	var sum int64
	for batch, err := range table.Scan(ctx, lance.ScanOptions{Columns: columns}) {
		if err != nil {
			log.Fatal(err)
		}
		for _, id := range batch.Column(0).(*array.Int64).Int64Values() {
			sum += id
		}
	}
	fmt.Println(sum)
	// Output: 44850
}

func ExampleTable_OpenBlob() {
	ctx := context.Background()
	table, err := lance.NewReader(lance.Options{}).Open(ctx, "../testdata/tables/png_v2.lance", lance.At{})
	if err != nil {
		log.Fatal(err)
	}
	image, err := table.Column("image")
	if err != nil {
		log.Fatal(err)
	}
	rows, err := table.Take(ctx, lance.Offsets(0), image)
	if err != nil {
		log.Fatal(err)
	}
	blob, err := table.Blob(rows.Column(0), 0)
	if err != nil {
		log.Fatal(err)
	}
	stream, err := table.OpenBlob(ctx, blob.Slice(1, 3))
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	signature, err := io.ReadAll(stream)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(blob.Size, "bytes of", string(signature))
	// Output: 208 bytes of PNG
}
