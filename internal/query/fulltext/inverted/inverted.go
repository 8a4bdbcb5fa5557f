// Package inverted reads the files of an INVERTED index. A segment is metadata.lance and some partitions. Each
// partition numbers its own documents and terms, and has three files:
//
//	part_N_docs.lance    a row for each document: its row id and its length in terms
//	part_N_tokens.lance  one cell, which maps terms to their numbers
//	part_N_invert.lance  a row for each term: the documents that hold it, how often, and perhaps where
package inverted

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/query/fulltext/analysis"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/lance"
)

// Type is the [lance.IndexSegment.Type] that this package reads.
const Type = "INVERTED"

const (
	metadataFile  = "metadata.lance"
	latestVersion = 3
	maxPartitions = 1 << 14
	// ConcurrentReads is how many partitions are worth reading at once.
	ConcurrentReads = 32
)

// Segment is a segment whose format and analyser are supported.
type Segment struct {
	*lance.IndexSegment
	*metadata
}

type metadata struct {
	Analyzer *analysis.Analyzer
	// Settings is equal for segments whose analysers are.
	Settings string
	// HasPositions is false also for positions in a layout that is not read.
	HasPositions bool

	partitions []int64
	varintTail bool
}

// Open reads a segment's metadata.
func Open(ctx context.Context, s *lance.IndexSegment) (*Segment, error) {
	m, err := lance.LoadCached(ctx, s, lance.IndexKey{Name: metadataFile}, func() (*metadata, int, error) {
		if err := checkColumn(s); err != nil {
			return nil, 0, err
		}
		file, err := openMetadata(ctx, s)
		if err != nil {
			return nil, 0, err
		}
		m, err := parseMetadata(file.Schema().Metadata(), s.Details)
		if err != nil {
			return nil, 0, err
		}
		const builtInStopWords = 32 << 10
		return m, builtInStopWords + 16*len(m.Settings) + 8*len(m.partitions), nil
	})
	return &Segment{s, m}, err
}

func checkColumn(s *lance.IndexSegment) error {
	text := s.Column
	if _, isList := text.Type.(arrow.ListLikeType); isList && len(text.Children) == 1 {
		text = text.Children[0]
	}
	switch {
	case s.Version > latestVersion:
		return index.Unsupported("its format version is %d, and only those up to %d are supported", s.Version, latestVersion)
	case text.Extension == lance.ExtensionJSON, text.Type.ID() != arrow.STRING && text.Type.ID() != arrow.LARGE_STRING:
		return index.Unsupported("its column holds neither strings nor lists of them")
	case text.ListDepth > 0 && s.Version < 2:
		return index.Unsupported("an earlier release of Lance indexed each string of its lists by itself; build it again")
	}
	return nil
}

// openMetadata saves a remote store a round trip, by opening the files of a few partitions meanwhile.
func openMetadata(ctx context.Context, s *lance.IndexSegment) (file *lance.IndexFile, err error) {
	if !s.Remote() {
		return s.Open(ctx, metadataFile)
	}
	err = parallel.Each(ctx, 2, 2, func(ctx context.Context, job int) (err error) {
		if job == 0 {
			file, err = s.Open(ctx, metadataFile)
			return err
		}
		names, _ := s.Files(ctx)
		return parallel.Each(ctx, min(len(names), ConcurrentReads), ConcurrentReads, func(ctx context.Context, i int) error {
			_, _ = s.Open(ctx, names[i]) // a file that is needed is opened again, and its error reported then
			return nil
		})
	})
	return file, err
}

func parseMetadata(values arrow.Metadata, details []byte) (*metadata, error) {
	value := func(key string) string {
		v, _ := values.GetValue(key)
		return v
	}
	const varintTail = "varint_delta_v1"
	for _, supported := range [][]string{
		{"token_set_format", "fst"}, {"format_version", "", "1", "2", "3"},
		{"posting_tail_codec", "", "fixed32_v1", varintTail}, {"posting_block_size", "", "128"},
	} {
		if key := supported[0]; !slices.Contains(supported[1:], value(key)) {
			return nil, index.Unsupported("its %s is %q, which is not supported", key, value(key))
		}
	}
	m := &metadata{
		Settings: value("params"), varintTail: value("posting_tail_codec") == varintTail,
		HasPositions: value("positions_layout") == "shared_stream_v2" && value("positions_codec") == "packed_delta_v1",
	}
	settings := analysis.Settings{OldStems: !hasField(details, postingFormatField)}
	if json.Unmarshal([]byte(m.Settings), &settings) != nil || json.Unmarshal([]byte(value("partitions")), &m.partitions) != nil {
		return nil, index.Damaged("its settings or its list of partitions are not valid")
	}
	if slices.Sort(m.partitions); len(m.partitions) > maxPartitions || len(slices.Compact(slices.Clone(m.partitions))) != len(m.partitions) {
		return nil, index.Damaged("it lists a partition twice, or more than %d", maxPartitions)
	}
	var err error
	if m.Analyzer, err = analysis.New(settings); err != nil {
		return nil, index.Unsupported("%v", err)
	}
	canonical, err := json.Marshal([]any{settings, settings.OldStems && settings.Stem})
	m.Settings, m.HasPositions = string(canonical), m.HasPositions && !m.Analyzer.SplitsWords() // Lance gives every n-gram position 0
	return m, err
}

// postingFormatField is in an index's details since pylance 11, which is also the release that took up Snowball 3.
// Nothing else in an index tells which stemmer built it.
const postingFormatField = 15

func hasField(message []byte, field protowire.Number) bool {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 || number == field {
			return size >= 0
		}
		message = message[size:]
	}
}

// Partitions lists the segment's partitions, and reads nothing.
func (s *Segment) Partitions() []Partition {
	partitions := make([]Partition, len(s.partitions))
	for i, id := range s.partitions {
		partitions[i] = Partition{s, id}
	}
	return partitions
}

// Describe says whether searches use a segment. It opens the files, and reads rows only if the segment may be stale.
func Describe(ctx context.Context, s *lance.IndexSegment) (index.Description, error) {
	segment, err := Open(ctx, s)
	if err == nil {
		partitions := segment.Partitions()
		err = parallel.Each(ctx, len(partitions), ConcurrentReads, func(ctx context.Context, i int) error { return partitions[i].check(ctx) })
	}
	if err == nil && s.MayBeStale {
		err = segment.CheckDistinct(ctx)
	}
	return index.Described(ctx, index.Description{Kind: Type}, err)
}
