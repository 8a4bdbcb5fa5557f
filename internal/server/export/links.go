package export

import (
	"time"

	"github.com/lanceql/lanceql/internal/query"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/lance"
)

// linker signs the URLs of one export's blobs.
type linker struct {
	signer  *signing.Signer
	baseURL string
	claim   signing.BlobClaim
}

func newLinker(signer *signing.Signer, baseURL string, view *query.View, lifetime time.Duration) linker {
	return linker{signer, baseURL, signing.BlobClaim{Snapshot: view.Snapshot, Expires: signer.Expiry(lifetime)}}
}

// appendURL appends the URL of a blob. element is its place among its row's values of column.
func (l *linker) appendURL(dst []byte, column *lance.Column, _ lance.Blob, address uint64, element int) []byte {
	claim := l.claim
	claim.Column, claim.Address, claim.Element = column.Path, address, element
	return l.signer.AppendBlobPath(append(dst, l.baseURL...), claim)
}
