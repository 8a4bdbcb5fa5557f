//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance"
)

// A call reads some rows. Putting its answer in a form to compare is left for later, outside the timing.
type call func(ctx context.Context, t *lance.Table, offsets []uint64) (answer func() any, err error)

var calls = map[string]call{"take": takeScalars, "blobs": readThumbnails}

func callLibrary(ctx context.Context, reader *lance.Reader, j job) (result, error) {
	do := calls[j.Call]
	if do == nil {
		return result{}, errors.New("no such call")
	}
	var inputs [][]uint64
	if err := json.Unmarshal(j.Inputs, &inputs); err != nil {
		return result{}, err
	}
	table, err := reader.Open(ctx, j.Table, lance.At{})
	if err != nil {
		return result{}, err
	}
	if j.Seconds == 0 {
		answer, err := do(ctx, table, inputs[0])
		if err != nil {
			return result{}, err
		}
		return result{Answer: answer()}, nil
	}
	latencies := make([]float64, 0, len(inputs))
	return timed(j, func(deadline time.Time) ([]float64, error) {
		for _, offsets := range inputs {
			began := time.Now()
			if _, err := do(ctx, table, offsets); err != nil {
				return nil, err
			}
			ended := time.Now()
			if latencies = append(latencies, ended.Sub(began).Seconds()); ended.After(deadline) {
				break
			}
		}
		return latencies, nil
	})
}

// take resolves the names in each call, as the engine has to.
func take(ctx context.Context, t *lance.Table, offsets []uint64, names ...string) (arrow.RecordBatch, error) {
	columns, err := t.Select(names...)
	if err != nil {
		return nil, err
	}
	return t.Take(ctx, lance.Offsets(offsets...), columns...)
}

func takeScalars(ctx context.Context, t *lance.Table, offsets []uint64) (func() any, error) {
	batch, err := take(ctx, t, offsets, "id", "label", "caption", "score")
	return func() any {
		rows := make([]map[string]any, batch.NumRows())
		for i := range rows {
			rows[i] = map[string]any{}
			for c, values := range batch.Columns() {
				rows[i][batch.ColumnName(c)] = values.GetOneForMarshal(i)
			}
		}
		return rows
	}, err
}

func readThumbnails(ctx context.Context, t *lance.Table, offsets []uint64) (func() any, error) {
	batch, err := take(ctx, t, offsets, "thumbnail")
	if err != nil {
		return nil, err
	}
	blobs := make([]lance.Blob, len(offsets))
	for i := range blobs {
		if blobs[i], err = t.Blob(batch.Column(0), i); err != nil {
			return nil, err
		}
	}
	payloads, failures := t.ReadBlobs(ctx, blobs)
	return func() any {
		digests := make([]string, len(payloads))
		for i, payload := range payloads {
			digests[i] = fmt.Sprintf("%x", sha256.Sum256(payload))
		}
		return digests
	}, errors.Join(failures...)
}
