package lance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Index describes an index, which this package does not itself use. Entries that share a name are
// the segments of one index.
type Index struct {
	Name, UUID string
	// Type is "BTree", "Bitmap", "LabelList", "Inverted", "Vector" and so on, or "" if it was not recorded.
	Type          string
	FormatVersion int
	Columns       []*Column
	// Fragments are the ids of those that it covers, or nil if they were not recorded.
	Fragments []uint64
}

// maxIndexedFragments bounds what damaged bitmaps can make us allocate, for all indices together.
const maxIndexedFragments = 1 << 24

// Indices lists this version's indices, without those that Lance keeps for itself.
func (t *Table) Indices(context.Context) ([]Index, error) {
	described, err := t.manifest.Indices()
	var indices []Index
	byID, room := map[int32]*Column{}, maxIndexedFragments
	t.walk(func(c *Column) { byID[c.field.ID] = c })
	for i := 0; i < len(described) && err == nil; i++ {
		if !strings.HasPrefix(described[i].GetName(), "__") {
			var index Index
			index, err = newIndex(described[i], byID, room)
			indices, room = append(indices, index), room-len(index.Fragments)
		}
	}
	if err != nil {
		return nil, t.inError(fmt.Errorf("the indices in the manifest of version %d: %w", t.Version(), err))
	}
	return indices, nil
}

func newIndex(message *pb.Index, byID map[int32]*Column, room int) (Index, error) {
	details := message.GetDetails().GetTypeUrl() // such as "/lance.table.BTreeIndexDetails"
	index := Index{
		Name: message.GetName(), FormatVersion: int(message.GetFormatVersion()),
		Type: strings.TrimSuffix(details[strings.LastIndexAny(details, "./")+1:], "IndexDetails"),
	}
	if id := message.GetUuid().GetValue(); len(id) == 16 {
		index.UUID = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	}
	for _, id := range message.GetFieldIds() {
		if c := byID[id]; c != nil && !slices.Contains(index.Columns, c) {
			index.Columns = append(index.Columns, c)
		}
	}
	if len(message.GetFragmentBitmap()) == 0 {
		return index, nil
	}
	ids, err := deletion.FromBitmap(message.GetFragmentBitmap(), int64(room))
	index.Fragments = make([]uint64, len(ids))
	for i, id := range ids {
		index.Fragments[i] = uint64(id)
	}
	return index, err
}
