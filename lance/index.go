package lance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// Index describes an index. Entries that share a name are the segments of one index, which
// [Table.IndexSegments] opens.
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
func (t *Table) Indices(ctx context.Context) ([]Index, error) {
	described, err := t.manifest.Indices()
	var reuse *fragmentReuse // without which the fragments are as the manifest lists them
	if segments, _ := t.IndexSegments(ctx); len(segments) > 0 {
		reuse = segments[0].reuse
	}
	var indices []Index
	byID, room := map[int32]*Column{}, maxIndexedFragments
	t.walk(func(c *Column) { byID[c.field.ID] = c })
	for i := 0; i < len(described) && err == nil; i++ {
		if !isSystemIndex(described[i]) {
			var index Index
			index, err = newIndex(described[i], byID, reuse, room)
			indices, room = append(indices, index), room-len(index.Fragments)
		}
	}
	if err != nil {
		return nil, t.inError(fmt.Errorf("the indices in the manifest of version %d: %w", t.Version(), err))
	}
	return indices, nil
}

func newIndex(message *pb.Index, byID map[int32]*Column, reuse *fragmentReuse, room int) (Index, error) {
	index := Index{Name: message.GetName(), UUID: uuidOf(message), Type: typeOf(message), FormatVersion: int(message.GetFormatVersion())}
	for _, id := range message.GetFieldIds() {
		if c := byID[id]; c != nil && !slices.Contains(index.Columns, c) {
			index.Columns = append(index.Columns, c)
		}
	}
	if len(message.GetFragmentBitmap()) == 0 {
		return index, nil
	}
	ids, err := deletion.FromBitmap(message.GetFragmentBitmap(), int64(room))
	ids = reuse.follow(ids)
	index.Fragments = make([]uint64, len(ids))
	for i, id := range ids {
		index.Fragments[i] = uint64(id)
	}
	return index, err
}

func isSystemIndex(message *pb.Index) bool { return strings.HasPrefix(message.GetName(), "__") }

// typeOf cuts "BTree" out of "/lance.table.BTreeIndexDetails".
func typeOf(message *pb.Index) string {
	url := message.GetDetails().GetTypeUrl()
	return strings.TrimSuffix(url[strings.LastIndexAny(url, "./")+1:], "IndexDetails")
}

func uuidOf(message *pb.Index) string {
	id := message.GetUuid().GetValue()
	if len(id) != 16 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
