package health

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

const maxExamples = 10

// damage tallies files that are absent or too short.
type damage struct {
	missing, short int
	examples       []Evidence
}

// check reports whether the file is damaged.
func (d *damage) check(t *lance.Table, location string, size, needed int64) bool {
	example := Evidence{"file": shortName(t, location), "neededBytes": needed, "actualBytes": nil}
	switch {
	case size == absent:
		d.missing++
	case size < needed:
		d.short++
		example["actualBytes"] = size
	default:
		return false
	}
	if len(d.examples) < maxExamples {
		d.examples = append(d.examples, example)
	}
	return true
}

func (d *damage) evidence() Evidence {
	return Evidence{"missingFiles": d.missing, "shortFiles": d.short, "examples": d.examples}
}

func (e *examination) missingDataFiles() {
	var d damage
	var rows int64
	for _, f := range e.table.Fragments() {
		damaged := false
		for _, file := range f.Files {
			if size, looked := e.walk.sizes[file.Location]; looked && d.check(e.table, file.Location, size, file.Size) {
				damaged = true
			}
		}
		if damaged {
			rows += f.Rows
		}
	}
	if len(d.examples) > 0 {
		evidence := d.evidence()
		evidence["affectedRows"] = rows
		e.report(MissingDataFiles, Error, evidence,
			"The manifest lists data files that are absent (%d) or too short (%d), such as %s, so %s cannot be read in full. Copy them from the original table.",
			d.missing, d.short, d.examples[0]["file"], counted(rows, "row"))
	}
	if n := len(e.walk.unseen); n > 0 {
		e.report(NotChecked, Info, Evidence{"dataFilesOutside": n},
			"Outside this table's folder, where this server may not look, the manifest names %s. Neither they nor their side files were checked; --allow-external would let them be.",
			counted(n, "data file"))
	}
}

func (e *examination) missingSideFiles(ctx context.Context) error {
	locations := slices.Sorted(maps.Keys(e.needs.sideFiles))
	sizes, err := e.sideFileSizes(ctx, locations)
	if err != nil {
		return err
	}
	var d damage
	var blobs int64
	for i, location := range locations {
		if need := e.needs.sideFiles[location]; sizes[i] < need.bytes && d.check(e.table, location, sizes[i], need.bytes) {
			blobs += need.blobs
		}
	}
	if len(d.examples) > 0 {
		evidence := d.evidence()
		evidence["sideFiles"], evidence["affectedBlobs"] = len(locations), blobs
		e.report(MissingSideFiles, Error, evidence,
			"Blob descriptors name side files that are absent (%d) or too short (%d), such as %s; they hold %s. "+
				"A copy made from the manifest's file list leaves side files out: copy the table's whole folder.",
			d.missing, d.short, d.examples[0]["file"], counted(blobs, "blob"))
	}
	for _, column := range slices.Sorted(maps.Keys(e.needs.faults)) {
		if err := e.unreadable("the descriptors of column "+quoted(column), Evidence{"column": column}, e.needs.faults[column]); err != nil {
			return err
		}
	}
	return nil
}

// sideFileSizes takes sizes from the walk, and asks the store only for a clone's managed side
// files, which lie in no folder that was walked. One that may not be looked at passes.
func (e *examination) sideFileSizes(ctx context.Context, locations []string) ([]int64, error) {
	sizes := make([]int64, len(locations))
	var unwalked []int
	for i, location := range locations {
		size, found := e.walk.sizes[location]
		_, walked := e.walk.sideBytes[folderOf(location)]
		switch {
		case found:
			sizes[i] = size
		case !e.table.MayRead(location):
			sizes[i] = e.needs.sideFiles[location].bytes
		case walked || lance.Within(location, e.table.Location()):
			sizes[i] = absent
		default:
			unwalked = append(unwalked, i)
		}
	}
	return sizes, parallel.Each(ctx, len(unwalked), parallelReads, func(ctx context.Context, n int) error {
		i := unwalked[n]
		info, err := e.store.Stat(ctx, locations[i])
		if sizes[i] = info.Size; errors.Is(err, lance.ErrNotFound) {
			sizes[i], err = absent, nil
		}
		return err
	})
}

// unreadable turns a lasting failure to read something into a finding, unless an earlier finding
// explains it. Any other failure it returns.
func (e *examination) unreadable(what string, evidence Evidence, err error) error {
	evidence["code"] = errcode.Of(err)
	switch {
	case !isLasting(err):
		return err
	case errors.Is(err, lance.ErrCorrupt):
		if !e.has(MissingDataFiles) {
			e.report(UnreadableMetadata, Error, evidence, "Reading %s failed: %s", what, errcode.Message(err))
		}
	case !errors.Is(err, lance.ErrForbidden) || len(e.walk.unseen) == 0:
		e.report(NotChecked, Info, evidence, "No finding covers %s: %s", what, errcode.Message(err))
	}
	return nil
}
