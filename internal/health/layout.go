package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
)

// compactionTargetRows is the size below which Lance's compaction, by default, rewrites a fragment.
const compactionTargetRows = 1 << 20

func (e *examination) smallFiles() {
	var small, rewritten fragmentSize
	count := 0
	for _, f := range e.fragments {
		if f.physicalRows < e.SmallFragmentRows {
			small.add(f)
			count++
		}
		if f.physicalRows < compactionTargetRows {
			rewritten.add(f)
		}
	}
	if count < max(e.SmallFragments, 1) {
		return
	}
	sideBytes := e.total.sideBytes + e.walk.managedBytes
	finding := e.report(SmallFiles, Warning, Evidence{
		"fragments": len(e.fragments), "smallFragments": count, "smallBelowRows": e.SmallFragmentRows,
		"smallFragmentDataFileBytes": small.dataBytes, "trackedBytes": e.total.dataBytes, "sideFileBytes": sideBytes,
		"compactionDataFileBytes": rewritten.dataBytes, "compactionSideFileBytes": rewritten.sideBytes,
	}, "%s of %s hold fewer than %s each, which Lance counts as small. Compacting would merge them, and scans would open fewer files.",
		humanize.Comma(int64(count)), counted(len(e.fragments), "fragment"), counted(e.SmallFragmentRows, "row"))

	switch {
	case rewritten.sideBytes > 0:
		finding.soften("The data files are small because the blobs' bytes are in side files, which the manifest does not count. "+
			"Compacting would rewrite %s of side files to tidy %s of metadata in data files.", inUnits(rewritten.sideBytes), inUnits(rewritten.dataBytes))
	case sideBytes > 0:
		finding.soften("The data files are small because the blobs' bytes are in %s of side files, which the manifest does not count. "+
			"Compacting would leave those where they are, and rewrite %s of data files.", inUnits(sideBytes), inUnits(rewritten.dataBytes))
	case len(e.walk.unseen) > 0 && len(columnsWhere(e.table, isBlobV2)) > 0:
		finding.soften("This table may have side files where this server may not look, and compacting would rewrite them to tidy %s of data files.",
			inUnits(rewritten.dataBytes))
	case count < e.SmallFragmentsWarning:
		finding.Severity = Info
		finding.Message += " With so few, it would gain little."
	case small.dataBytes/int64(count) >= e.LargeFragmentBytes:
		finding.Severity = Info
		finding.Message += fmt.Sprintf(" They average %s, though, so it would gain little.", inUnits(small.dataBytes/int64(count)))
	}
}

// soften attaches a caveat. Advice that needs one is not a warning.
func (f *Finding) soften(format string, args ...any) {
	f.Severity, f.Caveat = Info, new(fmt.Sprintf(format, args...))
}

func (e *examination) understatedSize() {
	side, tracked := e.total.sideBytes+e.walk.managedBytes, e.total.dataBytes
	if side < max(e.SideFileBytes, 1) || ratio(side, tracked) < e.SideFileRatio {
		return
	}
	e.report(ManifestUnderstatesSize, Info,
		Evidence{"trackedBytes": tracked, "sideFileBytes": side, "onDiskBytes": e.walk.usage.TotalBytes, "ratio": ratio(side, tracked)},
		"The manifest tracks %s, but this version also has %s in side files, %s times as much. Lance's own size figure leaves them out: plan storage and copies by the size on disk.",
		inUnits(tracked), inUnits(side), humanize.Comma(int64(ratio(side, tracked))))
}

func (e *examination) deletedRows() {
	var bytes, sideBytes int64
	for _, f := range e.fragments {
		if f.deletedRows > 0 {
			bytes += int64(float64(f.dataBytes+f.sideBytes) * float64(f.deletedRows) / float64(f.physicalRows))
			sideBytes += int64(float64(f.sideBytes) * float64(f.physicalRows-f.deletedRows) / float64(f.physicalRows))
		}
	}
	deleted, physical := e.total.deletedRows, e.total.physicalRows
	if ratio(deleted, physical) < e.DeletedShare || deleted < e.DeletedRows && bytes < e.DeletedBytes {
		return
	}
	finding := e.report(DeletedRows, Warning,
		Evidence{"deletedRows": deleted, "physicalRows": physical, "share": ratio(deleted, physical), "estimatedBytes": bytes},
		"%s of the stored rows (%s of %s) are deleted, and still take about %s. Compacting, then cleaning up old versions, would drop them.",
		percent(deleted, physical), humanize.Comma(deleted), humanize.Comma(physical), inUnits(bytes))
	if sideBytes > 0 {
		finding.Caveat = new(fmt.Sprintf("Compacting would also copy about %s of side files for the rows that remain.", inUnits(sideBytes)))
	}
}

func (e *examination) unevenFragments() {
	// Two fragments are uneven whenever the second is the remainder of one write.
	if len(e.fragments) < 3 {
		return
	}
	sorted := slices.SortedFunc(slices.Values(e.fragments), func(a, b fragmentSize) int { return cmp.Compare(a.physicalRows, b.physicalRows) })
	median, largest := sorted[(len(sorted)-1)/2], sorted[len(sorted)-1]
	if ratio(largest.physicalRows, median.physicalRows) < e.UnevenRatio ||
		largest.physicalRows < e.UnevenRows && largest.dataBytes+largest.sideBytes < e.UnevenBytes {
		return
	}
	finding := e.report(UnevenFragments, Info, Evidence{
		"fragments": len(sorted), "smallestRows": sorted[0].physicalRows, "medianRows": median.physicalRows, "largestRows": largest.physicalRows,
		"ratio": ratio(largest.physicalRows, median.physicalRows),
	}, "The largest fragment has %s and the median one %s, so work that is shared out by fragment waits for the largest. Compacting would even them out.",
		counted(largest.physicalRows, "row"), humanize.Comma(median.physicalRows))
	if e.total.sideBytes > 0 {
		finding.Caveat = new(fmt.Sprintf("Compacting would also rewrite up to %s of side files.", inUnits(e.total.sideBytes)))
	}
}

func (e *examination) manyVersions() {
	if len(e.versions) < e.Versions {
		return
	}
	e.report(ManyVersions, Warning, Evidence{
		"versions": len(e.versions), "oldestVersion": e.versions[0], "latestVersion": e.versions[len(e.versions)-1], "metadataBytes": e.walk.usage.MetadataBytes,
	}, "The table keeps %s, with %s of metadata. Cleaning up the old ones would shorten listings and free the files that only they hold.",
		counted(len(e.versions), "version"), inUnits(e.walk.usage.MetadataBytes))
}

func (e *examination) unreferencedFiles(ctx context.Context) error {
	usage := e.walk.usage
	if usage.UnreferencedBytes < max(e.UnreferencedBytes, 1) || ratio(usage.UnreferencedBytes, usage.TotalBytes) < e.UnreferencedShare {
		return nil
	}
	tags, err := e.table.Tags(ctx)
	if err != nil && !isLasting(err) {
		return err
	}
	branches, err := e.table.Branches(ctx)
	if err != nil && !isLasting(err) {
		return err
	}
	finding := e.report(UnreferencedFiles, Warning, Evidence{
		"unreferencedBytes": usage.UnreferencedBytes, "unreferencedFiles": e.walk.unreferencedFiles, "onDiskBytes": usage.TotalBytes,
		"share": ratio(usage.UnreferencedBytes, usage.TotalBytes), "versions": len(e.versions), "tags": len(tags), "branches": len(branches),
	}, "%s of the %s on disk (%s) is in data and side files that this version does not use. Cleaning up old versions frees those that no other version needs.",
		inUnits(usage.UnreferencedBytes), inUnits(usage.TotalBytes), percent(usage.UnreferencedBytes, usage.TotalBytes))
	switch {
	case e.versions[len(e.versions)-1] != e.table.Version():
		finding.soften("This is not the latest version, so the figure includes files that later versions added.")
	case len(branches) > 0:
		finding.soften("The figure includes the files of the table's other branches, which are in use.")
	case len(tags) > 0:
		finding.Caveat = new(fmt.Sprintf("The table has %s, and a clean-up keeps the files of a tagged version.", counted(len(tags), "tag")))
	}
	return nil
}
