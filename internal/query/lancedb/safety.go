package lancedb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/lance"
)

// The engine is LanceDB 0.22.1, with Lance 0.37. It panics on format 2.2, predates the stable 2.1, and obeys
// no --allow-external. It is called only for what these checks pass, which is what the tests have run it on.
const (
	safeFormat = "2.0"
	// safeFeatures is the reader flag for deletion files. With stable row ids, a scan with a limit loses rows.
	safeFeatures     = 1
	safeIndexVersion = 1
	// safeTokens bounds the depth of an expression. The engine recurses over it, and ends the process when
	// its stack overflows: an unoptimised library survives a depth of 48 and not of 96.
	safeTokens = 40
)

var (
	safeFolder     = regexp.MustCompile(`^[\w.-]+\.lance$`)
	safeIndexTypes = []string{"IVF_FLAT", "IVF_PQ", "IVF_SQ", "IVF_HNSW_FLAT", "IVF_HNSW_PQ", "IVF_HNSW_SQ"}
)

// ownReader looks at what the engine is about to open: the latest manifest, and an index's metadata.
var ownReader = sync.OnceValue(func() *lance.Reader {
	return lance.NewReader(lance.Options{CacheBytes: 16 << 20, MaxOpenFiles: 8})
})

// checkTable decides, from the manifest alone, whether the engine may open t.
func checkTable(t *lance.Table) error {
	switch {
	case lance.IsRemote(t.Location()):
		return errors.New("the table is in a bucket")
	case !safeFolder.MatchString(path.Base(t.Location())):
		return errors.New("the engine cannot spell the name of the table's folder")
	case t.Branch() != "":
		return errors.New("the table is a branch")
	case t.FormatVersion() != safeFormat:
		return fmt.Errorf("the table's format is %s", t.FormatVersion())
	case t.FeatureFlags()&^safeFeatures != 0 || t.HasStableRowIDs():
		return fmt.Errorf("the table has the feature flags %#x", t.FeatureFlags())
	}
	for _, fragment := range t.Fragments() {
		for _, file := range fragment.Files {
			if file.FormatVersion != safeFormat || !lance.Within(file.Location, t.Location()+"/data") {
				return fmt.Errorf("fragment %d has a file of another format, or outside the table", fragment.ID)
			}
		}
	}
	return checkColumns(t.Columns())
}

func checkColumns(columns []*lance.Column) error {
	for _, column := range columns {
		if column.Blob == lance.BlobV2 || !isSafeType(column.Type) {
			return fmt.Errorf("column %q has a type that is newer than the engine", column.Path)
		}
		if err := checkColumns(column.Children); err != nil {
			return err
		}
	}
	return nil
}

func isSafeType(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.MapType:
		return false
	case *arrow.TimestampType:
		return !strings.Contains(t.TimeZone, ":") // it panics on "+05:30"
	case *arrow.FixedSizeListType:
		return isSafeType(t.Elem())
	default:
		return true
	}
}

var (
	quoted = regexp.MustCompile("'[^']*'|`[^`]*`")
	// A token here is a name, a keyword or an operator's character. Literals and lists of them add no depth.
	token = regexp.MustCompile(`[A-Za-z_]\w*|[^\s\d(),]`)
	// otherQuoting would hide from quoted where a string ends.
	otherQuoting = regexp.MustCompile(`--|/\*|[$#']`)
)

// checkSQL decides whether the engine may be given a condition.
func checkSQL(where string) error {
	bare := quoted.ReplaceAllString(where, " ")
	switch {
	case strings.Contains(bare, `"`):
		return errors.New("the engine would read a name in double quotes as a string")
	case otherQuoting.MatchString(bare) || strings.Contains(where, `\'`):
		return errors.New("the condition has a comment or unusual quoting")
	case len(token.FindAllStringIndex(bare, safeTokens+1)) > safeTokens:
		return fmt.Errorf("the condition has over %d names and operators", safeTokens)
	}
	return nil
}

// checkLatest fails unless t is what the engine would open now, which is always the latest version.
func checkLatest(ctx context.Context, t *lance.Table) error {
	latest, err := ownReader().Open(ctx, t.Location(), lance.At{})
	if err != nil {
		return err
	}
	if latest.Fingerprint() != t.Fingerprint() {
		return errors.New("the version is not the table's latest")
	}
	return nil
}

func isPlainName(column *lance.Column) bool {
	return column.Parent == nil && !strings.ContainsAny(column.Name, ".`")
}

// checkIndex decides whether the engine can search column by metric. The binding cannot pass a metric: the
// engine uses the index's own, or scans by L2 if it finds no index.
func checkIndex(ctx context.Context, t *lance.Table, column *lance.Column, metric string) error {
	if column.Type.ID() != arrow.FIXED_SIZE_LIST || !isPlainName(column) {
		return errors.New("the column is not a top-level vector")
	}
	indices, err := t.Indices(ctx)
	if err != nil {
		return err
	}
	found := false
	for _, index := range indices {
		if !slices.Contains(index.Columns, column) {
			continue
		}
		if index.FormatVersion > safeIndexVersion {
			return fmt.Errorf("index %q has version %d", index.Name, index.FormatVersion)
		}
		built, err := describeIndex(ctx, t, index)
		if err != nil {
			return err
		}
		if !slices.Contains(safeIndexTypes, built.Type) || built.Metric != metric {
			return fmt.Errorf("index %q is %s by %s", index.Name, built.Type, built.Metric)
		}
		found = true
	}
	if !found {
		return errors.New("the column has no index")
	}
	return nil
}

type indexDescription struct {
	Type   string `json:"type"`
	Metric string `json:"distance_type"`
}

// An index.idx is a Lance file. Its schema's metadata, near the end, has an entry like this: a protobuf key,
// the tag and length of the value, and the value. The manifest does not always record the metric.
//
//	lance:index 12 2a {"type":"IVF_PQ","distance_type":"cosine"}
var indexEntry = regexp.MustCompile(`(?s)lance:index\x12.(\{[^}]*\})`)

// footer20 ends a file of format 2.0, which calls itself 0.3.
const footer20 = "\x00\x00\x03\x00LANC"

func describeIndex(ctx context.Context, t *lance.Table, index lance.Index) (indexDescription, error) {
	var description indexDescription
	store, location := ownReader().Store(), t.Location()+"/_indices/"+index.UUID+"/index.idx"
	info, err := store.Stat(ctx, location)
	if err != nil {
		return description, err
	}
	// An HNSW index puts an entry for each partition after it, so the longer tail is seldom needed.
	for _, length := range []int64{16 << 10, 4 << 20} {
		tail, err := readFrom(ctx, store, location, max(0, info.Size-length))
		if err != nil {
			return description, err
		}
		if entry := indexEntry.FindSubmatch(tail); entry != nil && strings.HasSuffix(string(tail), footer20) {
			err := json.Unmarshal(entry[1], &description)
			return description, err
		}
	}
	return description, fmt.Errorf("index %q is not a vector index in format %s", index.Name, safeFormat)
}

func readFrom(ctx context.Context, store lance.Store, location string, offset int64) ([]byte, error) {
	file, err := store.Open(ctx, location, offset, -1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}
