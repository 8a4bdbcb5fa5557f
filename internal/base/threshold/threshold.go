// Package threshold holds the sizes at which the reader changes how it reads. None of them changes
// an answer. They are variables only so that tests can cross all of them with small tables.
package threshold

// Sizes are in bytes.
var (
	// TargetBatch is the decoded size that a scan aims for. A batch of several rows that turns out
	// larger than MaxBatch is read again with fewer.
	TargetBatch, MaxBatch int64 = 4 << 20, 32 << 20
	// A page up to this size is taken to have rows of equal size, which spares a read of its offsets.
	EvenLocalPage, EvenRemotePage int64 = 1 << 20, 16 << 20

	// RemoteGap is the gap that one remote request bridges, since another would cost about as much.
	RemoteGap int64 = 64 << 10
	// LocalGap is the same within one buffer of a local page.
	LocalGap int64 = 2 << 10
	// Merging stops here, which keeps local buffers in the processor's cache and remote reads parallel.
	LocalMerge, RemoteMerge int64 = 256 << 10, 4 << 20
	// RemoteStream is the size from which a remote range is decoded as it arrives, and never held.
	RemoteStream int64 = 64 << 20
	// WholeRemotePage is the size up to which a page of format 2.0 is fetched in one request, in place
	// of one for its offsets and another for its values.
	WholeRemotePage int64 = 256 << 10
	// A row index is cached in blocks, so that a row costs one read once its neighbours were read.
	// Both are multiples of 8.
	LocalIndexBlock, RemoteIndexBlock int64 = 16 << 10, 256 << 10

	// DirectRead is the size from which a local value is read straight into the result.
	DirectRead int64 = 32 << 10
	// Uninterrupted is the most that is read, decoded or checked between two looks at the context.
	Uninterrupted int64 = 8 << 20
	// UnreservedLoad is the most that goes into the cache without a reservation.
	UnreservedLoad int64 = 256 << 10

	// A Take of descriptors reads values up to these sizes along with them, and at most CarriedColumn
	// of one column. CarriedRemote is also the largest value that is kept once it had to be decoded.
	CarriedLocal, CarriedRemote, CarriedColumn int64 = 2 << 10, 64 << 10, 16 << 20
	// SmallValue costs less to copy out of a dictionary than to describe.
	SmallValue int64 = 256
	// RequestWorth is the mean row up to which a remote scan reads through the values to get their
	// headers. A bucket serves a few thousand requests a second, or about a gigabyte.
	RequestWorth int64 = 256 << 10
	// SeekInFrame is the offset in a compressed value from which its blocks are listed and skipped.
	SeekInFrame int64 = 128 << 10

	// WrittenPage is the largest size at which the writer ends a page.
	WrittenPage int64 = 8 << 20
)

// Shrink makes every threshold tiny, and returns a function that undoes it. No read may run
// during either call.
func Shrink() (restore func()) {
	small := map[*int64]int64{
		&TargetBatch: 2 << 10, &MaxBatch: 16 << 10, &EvenLocalPage: 64, &EvenRemotePage: 512,
		&RemoteGap: 32, &LocalGap: 16, &LocalMerge: 256, &RemoteMerge: 1 << 10, &RemoteStream: 2 << 10,
		&WholeRemotePage: 256, &LocalIndexBlock: 32, &RemoteIndexBlock: 64,
		&DirectRead: 300, &Uninterrupted: 700, &UnreservedLoad: 128,
		&CarriedLocal: 5, &CarriedRemote: 12, &CarriedColumn: 400, &SmallValue: 3, &RequestWorth: 600, &SeekInFrame: 10,
		&WrittenPage: 20 << 10,
	}
	swap := func() {
		for threshold, value := range small {
			*threshold, small[threshold] = value, *threshold
		}
	}
	swap()
	return swap
}
