package lance

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/deletion"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

// IndexSegment is the files of an index over some fragments, as one version of a table sees them. This
// package finds the files and the rows that they name, and leaves their meaning to the caller. A segment
// is safe for concurrent use, and must not be changed.
type IndexSegment struct {
	// Name is shared by the segments of one index, which never cover the same row.
	Name, UUID string
	// Type is BTREE, BITMAP, LABEL_LIST, ZONEMAP, NGRAM, INVERTED, VECTOR, another in capitals, or "".
	Type string
	// Column is what the index is searched by. It is nil only if Err is set.
	Column *Column
	// Version is that of the type's format.
	Version int
	// Details is a protobuf message that depends on the type.
	Details []byte
	// MayBeStale says that its writer is, or may be, one that kept a row's old entry beside the new one when it
	// merged updated rows into an index. Such a segment names too many rows, and never too few.
	MayBeStale bool
	// Err says why the segment cannot be used. It then covers no row.
	Err error

	table   *Table
	message *pb.Index
	dir     string
	owner   uint64 // keys what is cached for dir
	reuse   *fragmentReuse
	covers  []bool // by the fragment's place in the table
	covered []RowRange
}

// RowRange is the rows from Start up to, and not including, End.
type RowRange struct{ Start, End int64 }

// Covered lists, in order, the offsets of the rows that the segment speaks for. It says nothing of
// any other row, whatever its files hold. The result must not be changed.
func (s *IndexSegment) Covered() []RowRange { return s.covered }

// Table is the version that the segment was opened from, with all its columns.
func (s *IndexSegment) Table() *Table { return s.table }

// IndexSegments opens this version's indices, without those that Lance keeps for itself. It reads
// none of their files. The result must not be changed.
func (t *Table) IndexSegments(ctx context.Context) (_ []*IndexSegment, err error) {
	if t.manifest.IndexSection == nil {
		return nil, nil
	}
	defer fault.Recover(&err)
	return cache.Load(ctx, t.reader.cache, cache.Key{Kind: cache.IndexSegments, Owner: t.owner}, func() ([]*IndexSegment, int, error) {
		whole := *t
		whole.columns = t.stored
		segments, size, err := whole.loadSegments(ctx)
		if err != nil {
			err = inTable(t.root, fmt.Errorf("the indices in the manifest of version %d: %w", t.Version(), err))
		}
		return segments, size, err
	})
}

func (t *Table) loadSegments(ctx context.Context) (segments []*IndexSegment, size int, err error) {
	described, err := t.manifest.Indices()
	if err != nil {
		return nil, 0, err
	}
	if len(described)*len(t.fragments) > maxIndexedFragments {
		return nil, 0, fault.Unsupported("%d segments over %d fragments are not supported", len(described), len(t.fragments))
	}
	reuse, reuseErr := t.loadFragmentReuse(ctx, described)
	if mayPass(ctx, reuseErr) {
		return nil, 0, reuseErr
	}
	byID, room := map[int32]*Column{}, maxIndexedFragments
	t.walk(func(c *Column) { byID[c.field.ID] = c })
	taken := map[string][]bool{} // the fragments that each name's segments cover
	for _, message := range slices.Backward(described) {
		if isSystemIndex(message) {
			continue
		}
		s := t.newSegment(message, byID, reuse)
		if s.Err == nil && reuseErr != nil {
			s.Err = fmt.Errorf("the fragment reuse index: %w", reuseErr)
		}
		if s.Err == nil && s.Type == "" {
			if s.Type, s.Err = s.typeByFiles(ctx); mayPass(ctx, s.Err) {
				return nil, 0, s.Err
			}
		}
		if s.Err == nil {
			if taken[s.Name] == nil {
				taken[s.Name] = make([]bool, len(t.fragments))
			}
			ids, err := deletion.FromBitmap(message.GetFragmentBitmap(), int64(room))
			if err != nil {
				s.Err = fmt.Errorf("its list of fragments: %w", err)
			} else if s.Err = reuse.check(message, ids); s.Err == nil {
				s.cover(reuse.follow(ids), taken[s.Name])
			}
			s.MayBeStale, room = s.mayBeStale(), room-len(ids)
		}
		segments, size = append(segments, s), size+1000+len(s.Details)+len(s.covers)+16*len(s.covered)+100*len(message.GetFiles())
	}
	slices.Reverse(segments)
	return segments, size + reuse.size(), nil
}

// mayPass reports whether err says nothing lasting about an index, and so must not be cached with it.
func mayPass(ctx context.Context, err error) bool {
	lasting := func(kind error) bool { return errors.Is(err, kind) }
	return err != nil && (ctx.Err() != nil || !slices.ContainsFunc([]error{ErrCorrupt, ErrUnsupported, ErrForbidden, ErrNotFound}, lasting))
}

var segmentSeed = maphash.MakeSeed()

func (t *Table) newSegment(message *pb.Index, byID map[int32]*Column, reuse *fragmentReuse) *IndexSegment {
	s := &IndexSegment{
		Name: message.GetName(), UUID: uuidOf(message), Type: strings.Replace(strings.ToUpper(typeOf(message)), "LABELLIST", "LABEL_LIST", 1),
		Version: int(message.GetFormatVersion()), Details: message.GetDetails().GetValue(), table: t, message: message, reuse: reuse,
	}
	s.dir = t.indexDir(message)
	s.owner = maphash.String(segmentSeed, s.dir)
	keys := t.manifest.KeyFields(message)
	if len(keys) > 0 {
		s.Column = byID[keys[0]]
	}
	switch {
	case s.UUID == "":
		s.Err = fault.Corrupt("it has no UUID")
	case s.Column == nil:
		s.Err = fault.Unsupported("its column is not in the table")
	case len(keys) > 1:
		s.Err = fault.Unsupported("an index on several columns is not supported")
	case len(message.GetFragmentBitmap()) == 0:
		s.Err = fault.Unsupported("its writer did not record which fragments it covers")
	case t.HasStableRowIDs() && s.holdsAddresses() && s.Type != "ZONEMAP" && t.manifest.GetWriterFlags()&manifest.FlagIndicesOfAddresses == 0:
		s.Err = fault.Unsupported("a writer that does not know its version has changed the table, and may have claimed rows for it that it lacks")
	default:
		s.Err = t.checkAllowed(s.dir)
	}
	return s
}

// mayBeStale goes by the table's last writer, and by signs that an earlier one wrote the segment. Lance 10 is the first
// that is known to drop old entries, and it still kept some where they were stable ids.
func (s *IndexSegment) mayBeStale() bool {
	_, isScalar := firstVersionWithAddresses[s.Type]
	return s.table.writerRelease() < 10 || len(s.message.GetFiles()) == 0 || isScalar && !s.holdsAddresses()
}

// writerRelease is the major version of the table's last writer, or 0.
func (t *Table) writerRelease() int {
	major, _, _ := strings.Cut(t.manifest.GetWriter().GetVersion(), ".")
	release, _ := strconv.Atoi(major)
	return release
}

func (t *Table) indexDir(message *pb.Index) string {
	return t.locate(message.BaseId, "_indices", uuidOf(message))
}

// cover gives the segment those of the fragments that the table still has, and that are not taken.
func (s *IndexSegment) cover(ids []uint32, taken []bool) {
	t := s.table
	s.covers = make([]bool, len(t.fragments))
	for _, id := range ids {
		if i, ok := t.fragmentAt[id]; ok && !taken[i] {
			s.covers[i], taken[i] = true, true
		}
	}
	for i, covers := range s.covers {
		f, last := &t.fragments[i], len(s.covered)-1
		switch end := f.firstOffset + f.rows - f.deleted; {
		case !covers || end == f.firstOffset:
		case last >= 0 && s.covered[last].End == f.firstOffset:
			s.covered[last].End = end
		default:
			s.covered = append(s.covered, RowRange{f.firstOffset, end})
		}
	}
}

// typeByFiles is for writers that did not record the type.
func (s *IndexSegment) typeByFiles(ctx context.Context) (string, error) {
	files, err := s.Files(ctx)
	switch {
	case slices.Contains(files, "page_lookup.lance"):
		return "BTREE", nil
	case slices.Contains(files, "bitmap_page_lookup.lance") && len(s.Column.Children) > 0:
		return "LABEL_LIST", nil
	case slices.Contains(files, "bitmap_page_lookup.lance"):
		return "BITMAP", nil
	case slices.Contains(files, "invert.lance"), slices.Contains(files, "metadata.lance"):
		return "INVERTED", nil
	case slices.Contains(files, "index.idx"):
		return "VECTOR", nil
	}
	return "", err
}

// maxIndexFiles bounds the listing of one segment's folder.
const maxIndexFiles = 1 << 16

// Files lists the names of the segment's files, sorted. That takes a request only where the manifest does not list them.
func (s *IndexSegment) Files(ctx context.Context) ([]string, error) {
	return LoadCached(ctx, s, IndexKey{Name: "/"}, func() (names []string, size int, err error) {
		for _, file := range s.message.GetFiles() {
			names = append(names, file.GetPath())
		}
		if len(names) == 0 {
			for info, err := range s.table.reader.fs.ListNames(ctx, s.dir) {
				if err == nil && len(names) == maxIndexFiles {
					err = fault.Unsupported("an index of more than %d files is not supported", maxIndexFiles)
				}
				if err != nil {
					return nil, 0, s.inFile("", err)
				}
				names = append(names, info.Location[strings.LastIndexAny(info.Location, `/\`)+1:])
			}
		}
		slices.Sort(names)
		return names, 64 * len(names), nil
	})
}

// inFile names the file that an error concerns. A missing one is damage.
func (s *IndexSegment) inFile(name string, err error) error {
	if errors.Is(err, ErrNotFound) {
		err = fault.Corrupt("it is missing")
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("file %s: %w", path.Join("_indices", s.UUID, name), err)
}

// IndexKey names something that was decoded from a segment's files, such as {"page", 7, 0}.
type IndexKey struct {
	Name string
	A, B int64
}

// LoadCached returns what is cached for a segment under a key, or calls load for the value and its size
// in bytes. Concurrent callers share one load, and a failure is not kept. The cache is the [Reader]'s,
// and every version that has the segment shares the value, so one that holds row offsets needs
// [Table.Fingerprint] in its key. One key must always go with one type.
func LoadCached[V any](ctx context.Context, s *IndexSegment, key IndexKey, load func() (V, int, error)) (value V, err error) {
	if s.Err != nil {
		return value, s.Err
	}
	defer fault.Recover(&err)
	return cache.Load(ctx, s.table.reader.cache, cache.Key{Kind: cache.IndexData, Owner: s.owner, A: key.A, B: key.B, Name: key.Name}, load)
}

// Cached is [LoadCached] without the load, for a caller that reads what is missing in one go.
func Cached[V any](s *IndexSegment, key IndexKey) (V, bool) {
	return cache.Get[V](s.table.reader.cache, cache.Key{Kind: cache.IndexData, Owner: s.owner, A: key.A, B: key.B, Name: key.Name})
}
