package write

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// Backfill names a column of the version that a client computes values from.
type Backfill struct {
	ID      string
	Version int64
}

// target is what a backfill's id holds. It needs no signature, since it grants nothing and all of it is verified.
// The fingerprint keeps values off the rows of a later table of the same name.
type target struct {
	catalog.Snapshot
	Column string
}

// StartBackfill writes nothing.
func (w *Tables) StartBackfill(ctx context.Context, table, column string) (*Backfill, error) {
	name, t, err := w.latest(ctx, table)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(t.Columns(), func(c *lance.Column) bool { return c.Name == column }) {
		return nil, errcode.New(errcode.BadInput, "table %q has no top-level column %.100q; add it first", name, column)
	}
	id, err := json.Marshal(target{catalog.SnapshotOf(name, t), column})
	return &Backfill{base64.RawURLEncoding.EncodeToString(id), t.Version()}, err
}

func (w *Tables) open(ctx context.Context, id string) (at target, t *lance.Table, err error) {
	text, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || json.Unmarshal(text, &at) != nil || at.Version < 1 || at.Branch != "" {
		return at, nil, errcode.New(errcode.BadInput, "this is not the id of a backfill; get one from startBackfill")
	}
	t, err = w.catalog.OpenSnapshot(ctx, at.Snapshot)
	if err != nil && errcode.Of(err) == errcode.Gone {
		err = errcode.New(errcode.Gone, "version %d of table %q was cleaned up or replaced; start the backfill again", at.Version, at.Table)
	}
	return at, t, err
}

func (w *Tables) replacement(ctx context.Context, id string, fragment int64) (target, *lance.Replacement, error) {
	at, t, err := w.open(ctx, id)
	if err != nil {
		return at, nil, err
	}
	r, err := w.writer.Replace(t, at.Column, uint64(fragment))
	return at, r, err
}

// StagedRows gives the positions in a fragment that have a checkpoint, as pairs of a start and an end.
func (w *Tables) StagedRows(ctx context.Context, id string, fragment int64) ([][]int64, error) {
	_, r, err := w.replacement(ctx, id, fragment)
	if err != nil {
		return nil, err
	}
	positions, err := r.Staged(ctx)
	ranges := [][]int64{}
	for _, position := range positions {
		if n, p := len(ranges), int64(position); n > 0 && ranges[n-1][1] == p {
			ranges[n-1][1]++
		} else {
			ranges = append(ranges, []int64{p, p + 1})
		}
	}
	return ranges, err
}

// Stage makes a checkpoint of each batch of addresses and values, and counts their rows.
func (w *Tables) Stage(ctx context.Context, id string, rows array.RecordReader) (staged int64, _ error) {
	at, t, err := w.open(ctx, id)
	if err != nil {
		return 0, err
	}
	if s := rows.Schema(); s.NumFields() != 2 || s.Field(0).Name != lance.RowAddress.Name || s.Field(0).Type.ID() != arrow.UINT64 {
		return 0, errcode.New(errcode.BadInput, "stageValues takes two columns: _rowaddr as uint64, and then the values")
	}
	for rows.Next() {
		batch := rows.RecordBatch()
		if batch.NumRows() == 0 {
			continue
		}
		fragment, positions, err := split(batch.Column(0).(*array.Uint64))
		if err != nil {
			return 0, err
		}
		r, err := w.writer.Replace(t, at.Column, fragment)
		if err == nil {
			err = r.Stage(ctx, positions, batch.Column(1))
		}
		if err != nil {
			return 0, err
		}
		staged += batch.NumRows()
	}
	return staged, rows.Err()
}

func split(addresses *array.Uint64) (fragment uint64, positions []uint32, err error) {
	fragment, positions = addresses.Value(0)>>32, make([]uint32, addresses.Len())
	for i, address := range addresses.Uint64Values() {
		if address>>32 != fragment || addresses.IsNull(i) {
			return 0, nil, errcode.New(errcode.BadInput, "each _rowaddr of a batch must be a row of one fragment; send a batch for each")
		}
		positions[i] = uint32(address)
	}
	return fragment, positions, nil
}

// CommitFragment commits the values that are staged for a fragment. With none it commits nothing.
func (w *Tables) CommitFragment(ctx context.Context, id string, fragment int64) (*Commit, error) {
	at, r, err := w.replacement(ctx, id, fragment)
	if err != nil {
		return nil, err
	}
	t, err := r.Commit(ctx)
	if err != nil {
		return nil, err
	}
	return &Commit{at.Table, t.Version()}, nil
}
