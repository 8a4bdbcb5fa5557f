// Package ivf reads Lance's vector indices, and finds the rows that they put nearest to a query.
//
// An index clusters its vectors into partitions, each around a centroid, and keeps a short code for each vector. A
// segment has two files, in which a partition is a run of rows:
//
//	index.idx      the kind, the metric and the centroids; for the HNSW kinds, a graph of each partition
//	auxiliary.idx  the quantizer's parameters; the id and the code of each vector
package ivf

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/query/index"
	"github.com/lanceql/lanceql/internal/query/nearest/ivf/pb"
	"github.com/lanceql/lanceql/lance"
)

const indexFile, storageFile = "index.idx", "auxiliary.idx"

// newestVersions has the kinds whose format is past version 1.
var newestVersions = map[string]int{"IVF_RQ": 2, "IVF_HNSW_RQ": 3}

// The metrics, spelled as in the GraphQL enum.
const l2, cosine, dot, hamming = "L2", "COSINE", "DOT", "HAMMING"

// Segment is an open segment of a vector index. It is safe for concurrent use.
type Segment struct {
	*lance.IndexSegment
	*model
}

// model is all that is known of a segment before any partition is read. Every version of the table shares it.
type model struct {
	kind, metric string
	dimension    int
	// centroids lie end to end. Under HAMMING, each number is a byte.
	centroids  []float32
	partitions []lance.RowRange // of auxiliary.idx
	vectors    int64
	quantizer  quantizer
	rowBytes   int

	// Only the HNSW kinds have these, for each partition.
	graphs      []lance.RowRange // of index.idx
	entryPoints []uint32
}

// Open reads a segment's centroids and quantizer, unless they are cached.
func Open(ctx context.Context, s *lance.IndexSegment) (*Segment, error) {
	if s.Err != nil {
		return nil, s.Err
	}
	dimension := dimensionOf(s.Column.Type)
	if dimension == 0 {
		return nil, index.Unsupported("its column does not hold vectors")
	}
	m, err := lance.LoadCached(ctx, s, lance.IndexKey{Name: "model", A: int64(dimension)}, func() (*model, int, error) {
		ctx, release := cost.Scope(ctx)
		defer release()
		m := &model{dimension: dimension}
		if err := m.read(ctx, s); err != nil {
			return nil, 0, err
		}
		return m, 4*len(m.centroids) + 40*len(m.partitions) + m.quantizer.size(), nil
	})
	if err != nil {
		return nil, err
	}
	return &Segment{s, m}, nil
}

func dimensionOf(cell arrow.DataType) int {
	switch list := cell.(type) {
	case *arrow.FixedSizeListType:
		return int(list.Len())
	case arrow.ListLikeType:
		return dimensionOf(list.Elem())
	default:
		return 0
	}
}

func (s *Segment) liveRows() (rows int64) {
	for _, r := range s.Covered() {
		rows += r.End - r.Start
	}
	return rows
}

func (s *Segment) isMultivector() bool {
	return s.Column.ListDepth > 0 || s.Column.Type.ID() != arrow.FIXED_SIZE_LIST
}

// Metric is the one that the segment was built for.
func (s *Segment) Metric() string { return s.metric }

// DefaultRefine is how many times the wanted rows should be measured exactly, given how rough the codes are.
func (s *Segment) DefaultRefine() int { return s.quantizer.refine() }

// Describe reports a segment's kind and metric, and why it is not used, if it is not.
func Describe(ctx context.Context, s *lance.IndexSegment) (index.Description, error) {
	opened, err := Open(ctx, s)
	if err == nil {
		return index.Description{Kind: opened.kind, Metric: opened.metric}, nil
	}
	d := index.Description{Kind: s.Type}
	if file, err := s.Open(ctx, indexFile); err == nil {
		if kind, _, err := kindAndMetric(file); err == nil {
			d.Kind = kind
		}
	}
	d.Metric, _ = MetricOf(ctx, s) // A segment that cannot be opened may not tell.
	return index.Described(ctx, d, err)
}

// MetricOf finds the metric of a segment, even of one that cannot be searched.
func MetricOf(ctx context.Context, s *lance.IndexSegment) (string, error) {
	var details pb.Details
	if len(s.Details) > 0 && proto.Unmarshal(s.Details, &details) == nil && pb.Details_Metric_name[int32(details.Metric)] != "" {
		return details.Metric.String(), nil
	}
	file, err := s.Open(ctx, indexFile)
	if err != nil {
		return "", err
	}
	_, metric, err := kindAndMetric(file)
	return metric, err
}

func kindAndMetric(file *lance.IndexFile) (kind, metric string, err error) {
	var head struct {
		Type   string `json:"type"`
		Metric string `json:"distance_type"`
	}
	if err := decodeMetadata(file, "lance:index", &head); err != nil {
		return "", "", err
	}
	if metric = strings.ToUpper(head.Metric); !slices.Contains([]string{l2, cosine, dot, hamming}, metric) {
		return "", "", index.Unsupported("the metric %.40q is not supported", head.Metric)
	}
	return head.Type, metric, nil
}

// read fills in the model. It reads the two files at once, which halves the round trips to a bucket.
func (m *model) read(ctx context.Context, s *lance.IndexSegment) error {
	var files [2]*lance.IndexFile
	var layouts [2]pb.Partitions
	var parameters parameters
	err := parallel.Each(ctx, 3, 3, func(ctx context.Context, job int) error {
		file, err := s.Open(ctx, []string{indexFile, storageFile, storageFile}[job])
		if err != nil {
			return err
		}
		if job == 2 {
			return parameters.read(ctx, file)
		}
		files[job] = file
		text, _ := file.Schema().Metadata().GetValue("lance:ivf")
		buffer, err := strconv.Atoi(text)
		if err != nil {
			return index.Damaged("a file does not say where its partitions are listed")
		}
		return decodeBuffer(ctx, file, buffer, &layouts[job])
	})
	if err != nil {
		return explainLegacy(ctx, s, err)
	}
	if m.kind, m.metric, err = kindAndMetric(files[0]); err != nil {
		return err
	}
	if s.Version > max(1, newestVersions[m.kind]) {
		return index.Unsupported("version %d of the kind %.40q is not supported", s.Version, m.kind)
	}
	if m.partitions, err = rangesOf(&layouts[1], files[1].Rows()); err != nil {
		return err
	}
	m.vectors = files[1].Rows()
	if m.centroids, err = tensorNumbers(layouts[0].Centroids, len(m.partitions)*m.dimension); err != nil {
		return err
	}
	name, hasGraphs := strings.CutPrefix(strings.TrimPrefix(m.kind, "IVF_"), "HNSW_")
	if m.quantizer, err = newQuantizer(name, m, &parameters); err != nil {
		return err
	}
	m.rowBytes = rowBytesOf(m.quantizer)
	if err := checkColumns(files[1].Schema(), m.quantizer.columns()); err != nil || !hasGraphs {
		return err
	}
	return m.listGraphs(files[0], &layouts[0])
}

// explainLegacy replaces the error that an index in Lance's first layout gives, which would call it damaged.
func explainLegacy(ctx context.Context, s *lance.IndexSegment, err error) error {
	if index.IsUnusable(ctx, err) {
		if files, _ := s.Files(ctx); slices.Equal(files, []string{indexFile}) {
			return index.Unsupported("it has no %s, as in the legacy layout, which is not supported; build it again", storageFile)
		}
	}
	return err
}

// rangesOf checks that the partitions follow one another and fill their file.
func rangesOf(layout *pb.Partitions, rows int64) ([]lance.RowRange, error) {
	if len(layout.Starts) != len(layout.Lengths) || len(layout.Starts) == 0 {
		return nil, index.Damaged("it has %d starts and %d lengths of partitions", len(layout.Starts), len(layout.Lengths))
	}
	ranges, end := make([]lance.RowRange, len(layout.Starts)), int64(0)
	for i, length := range layout.Lengths {
		if length > math.MaxInt32 || length > 0 && layout.Starts[i] != uint64(end) {
			return nil, index.Damaged("partition %d does not follow the one before", i)
		}
		ranges[i] = lance.RowRange{Start: end, End: end + int64(length)}
		end = ranges[i].End
	}
	if end != rows {
		return nil, index.Damaged("its partitions hold %d of a file's %d rows", end, rows)
	}
	return ranges, nil
}

func (m *model) centroid(partition int) []float32 {
	return m.centroids[partition*m.dimension:][:m.dimension]
}

func (m *model) rowsIn(partition int) int {
	return int(m.partitions[partition].End - m.partitions[partition].Start)
}

func decodeMetadata(file *lance.IndexFile, key string, into any) error {
	text, _ := file.Schema().Metadata().GetValue(key)
	if json.Unmarshal([]byte(text), into) != nil {
		return index.Damaged("its %s is missing or malformed", key)
	}
	return nil
}

func decodeBuffer(ctx context.Context, file *lance.IndexFile, buffer int, into proto.Message) error {
	data, err := file.Buffer(ctx, buffer)
	if err != nil {
		return err
	}
	if proto.Unmarshal(data, into) != nil {
		return index.Damaged("its %s message is malformed", into.ProtoReflect().Descriptor().Name())
	}
	return nil
}
