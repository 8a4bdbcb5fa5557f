package lance_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/testing/damage"
)

func eachField(edit func(*pb.Field)) func(*pb.Manifest) {
	return func(m *pb.Manifest) {
		for _, field := range m.GetFields() {
			edit(field)
		}
	}
}

// Each of these is the general form of an edit with which FuzzDamagedTable failed.
func TestSchemaThatDoesNotFitItsFiles(t *testing.T) {
	testtables.Long(t)
	tables := damage.Corpus(t, testtables.Testdata(t))
	for name, edit := range map[string]func(*pb.Manifest){
		"structs without their fields": func(m *pb.Manifest) {
			m.Fields = slices.DeleteFunc(m.GetFields(), func(f *pb.Field) bool { return f.GetParentId() != -1 })
		},
		"everything is text":           eachField(func(f *pb.Field) { f.LogicalType = "string" }),
		"everything is named a blob":   eachField(func(f *pb.Field) { f.ExtensionName = lance.ExtensionBlob }),
		"blobs that are named as JSON": eachField(func(f *pb.Field) { f.ExtensionName = "lance.json" }),
	} {
		t.Run(name, func(t *testing.T) {
			for _, table := range tables {
				exercise(t, table, damage.EditManifest(table, edit))
			}
		})
	}
}

func openEdited[M proto.Message](t *testing.T, fixture string, edit func(M)) (*lance.Table, error) {
	table := damage.Load(t, testtables.Copy(t, fixture), fixture+".lance")
	return editedReader(t, table, damage.EditManifest(table, edit)).Open(t.Context(), bucket+"/"+table.Name, lance.At{})
}

func TestPathsCannotOutgrowTheirManifest(t *testing.T) {
	_, err := openEdited(t, "items", func(m *pb.Manifest) {
		m.Fields = []*pb.Field{{Name: strings.Repeat("long", 25_000), ParentId: -1, LogicalType: "struct"}}
		for id := range int32(3000) {
			m.Fields = append(m.Fields, &pb.Field{Id: 1 + id, LogicalType: "int8"})
		}
	})
	wantError(t, err, lance.ErrUnsupported, "items", "long names")
}

func TestValuesOfNoWidthCountTowardsTheLimit(t *testing.T) {
	table := must(openEdited(t, "items", func(m *pb.Manifest) {
		m.Fields = []*pb.Field{{Id: 1000, Name: "nothing", ParentId: -1, LogicalType: "fixed_size_binary:0"}}
	}))(t)
	must(takeText(t.Context(), table, lance.Offsets(0, 1), "nothing"))(t)
	absent := slices.Repeat([]uint64{1 << 40}, damage.ReadLimit+1)
	_, err := table.Take(t.Context(), lance.Offsets(absent...), table.Columns()...)
	wantError(t, err, lance.ErrTooLarge, "nothing")
}

func TestIndicesShareOneBoundOnTheirFragments(t *testing.T) {
	testtables.Long(t)
	covered := roaring.New()
	covered.AddRange(0, 1<<23)
	covered.RunOptimize()
	index := &pb.Index{Name: "many", FragmentBitmap: must(covered.ToBytes())(t)}
	table := must(openEdited(t, "indexed", func(section *pb.IndexSection) { section.Indices = slices.Repeat([]*pb.Index{index}, 3) }))(t)
	_, err := table.Indices(t.Context())
	wantError(t, err, lance.ErrCorrupt, "indexed", "indices")
}
