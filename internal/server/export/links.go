package export

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// linker signs the URLs of one export's blobs.
type linker struct {
	signer  *signing.Signer
	baseURL string
	table   *lance.Table
	terms   signing.BlobClaim
	// addresses and rowIDs are those of the batch that is being written.
	addresses, rowIDs []uint64
}

func newLinker(signer *signing.Signer, baseURL string, view *query.View, lifetime time.Duration) linker {
	terms := signing.BlobClaim{Snapshot: view.Snapshot, Expires: signer.Expiry(lifetime)}
	return linker{signer: signer, baseURL: baseURL, table: view.Lance(), terms: terms}
}

// linkColumns name a row in a URL. They are read after the exported columns.
var linkColumns = []*lance.Column{lance.RowAddress, lance.RowID}

// setRows takes the arrays of linkColumns.
func (l *linker) setRows(keys []arrow.Array) {
	l.addresses, l.rowIDs = keys[0].(*array.Uint64).Uint64Values(), keys[1].(*array.Uint64).Uint64Values()
}

// appendURL appends the URL of a blob. element is its place among the row's values of column.
func (l *linker) appendURL(dst []byte, column *lance.Column, blob lance.Blob, row, element int) []byte {
	value := signing.Value{Table: l.table, Column: column, Blob: blob, Address: l.addresses[row], RowID: l.rowIDs[row], Element: element}
	return l.signer.AppendValuePath(append(dst, l.baseURL...), &l.terms, value)
}
