package commits

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
)

func (s *subject) replace(t testing.TB, column string, fragment uint64, positions []uint32, values ...int64) (*lance.Table, error) {
	t.Helper()
	r := must(s.Replace(s.open(t), column, fragment))(t)
	check(t, r.Stage(t.Context(), positions, int64s(values...)))
	return r.Commit(t.Context())
}

func TestIndexHasNoStaleEntries(t *testing.T) {
	p := startPeer(t)
	const counts = "print([table().to_table(filter=f'note = {v}')['id'].to_pylist() for v in (3, 13, 777)])"
	for _, kind := range []string{"BTREE", "BITMAP", "ZONEMAP"} {
		for _, stable := range []string{"False", "True"} {
			t.Run(kind+" stable="+stable, func(t *testing.T) {
				s := local(t)
				p.run(t, s, fmt.Sprintf(`
lance.write_dataset(pa.table({"id": range(20), "note": range(20)}), location, max_rows_per_file=10, enable_stable_row_ids=%s)
table().create_scalar_index("id", "BTREE")
table().create_scalar_index("note", %q)`, stable, kind))
				table := must(s.replace(t, "note", 0, []uint32{3}, 777))(t)
				for _, segment := range must(table.IndexSegments(t.Context()))(t) {
					want := map[string]string{"id_idx": "[{0 20}]", "note_idx": "[{10 20}]"}[segment.Name]
					if got := fmt.Sprint(segment.Covered()); got != want {
						t.Errorf("%s covers %s; want %s (%v)", segment.Name, got, want, segment.Err)
					}
				}
				p.run(t, s, "assert 'ScalarIndexQuery' in table().scanner(filter='note = 3').explain_plan()")
				for _, then := range []string{"pass", "table().optimize.optimize_indices()", "table().optimize.compact_files()"} {
					if got := p.run(t, s, then+"\n"+counts); got != "[[], [13], [3]]" {
						t.Errorf("after %s pylance finds %s", then, got)
					}
				}
				must(s.DropColumns(t.Context(), s.open(t), "note"))(t)
				if got := p.run(t, s, "table().validate(); print([i.name for i in table().describe_indices()], table().schema.names)"); got != "['id_idx'] ['id']" {
					t.Errorf("after the drop pylance has %s", got)
				}
			})
		}
	}
	t.Run("vector", func(t *testing.T) {
		s := local(t)
		p.run(t, s, `
vectors = pa.array([[i, i] for i in range(20)], pa.list_(pa.float32(), 2))
lance.write_dataset(pa.table({"id": range(20), "v": vectors}), location, max_rows_per_file=10).create_index("v", "IVF_FLAT", num_partitions=1)`)
		table := s.open(t)
		r := must(s.Replace(table, "v", 0))(t)
		far, _, err := array.FromJSON(memory.DefaultAllocator, must(table.Column("v"))(t).Type, strings.NewReader("[[99, 99]]"))
		check(t, err)
		check(t, r.Stage(t.Context(), []uint32{0}, far))
		must(r.Commit(t.Context()))(t)
		if got := p.run(t, s, "print([table().to_table(nearest={'column': 'v', 'q': [q, q], 'k': 2})['id'].to_pylist() for q in (0, 99)])"); got != "[[1, 2], [0, 19]]" {
			t.Errorf("pylance finds %s", got)
		}
	})
	t.Run("not yet remapped", func(t *testing.T) {
		s := local(t)
		p.run(t, s, `
lance.write_dataset(pa.table({"id": range(20), "note": range(20)}), location, max_rows_per_file=10).create_scalar_index("note", "BTREE")
table().optimize.compact_files(defer_index_remap=True)`)
		_, err := s.replace(t, "note", s.open(t).Fragments()[0].ID, []uint32{3}, 777)
		wantError(t, err, lance.ErrUnsupported, "not been remapped")
	})
	t.Run("of a row that an update moved", func(t *testing.T) {
		s := local(t)
		p.run(t, s, `
lance.write_dataset(pa.table({"id": range(20), "note": range(20), "other": range(20)}), location, enable_stable_row_ids=True).create_scalar_index("note", "BTREE")
table().update({"other": "0"}, "id = 3")`)
		must(s.replace(t, "note", 1, []uint32{0}, 777))(t)
		if got := p.run(t, s, counts); got != "[[], [13], [3]]" {
			t.Errorf("pylance finds %s", got)
		}
	})
	for _, stable := range []string{"False", "True"} {
		t.Run("full text stable="+stable, func(t *testing.T) {
			s := local(t)
			p.run(t, s, `
rows_ = pa.table({"id": range(4), "text": ["red", "blue", "red", "blue"]})
lance.write_dataset(rows_, location, max_rows_per_file=2, enable_stable_row_ids=`+stable+`).create_scalar_index("text", "INVERTED")`)
			r := must(s.Replace(s.open(t), "text", 0))(t)
			green, _, err := array.FromJSON(memory.DefaultAllocator, arrow.BinaryTypes.String, strings.NewReader(`["green"]`))
			check(t, err)
			check(t, r.Stage(t.Context(), []uint32{0}, green))
			must(r.Commit(t.Context()))(t)
			for _, then := range []string{"pass", "table().optimize.optimize_indices()"} {
				got := p.run(t, s, then+"; print([sorted(table().to_table(full_text_query=w)['id'].to_pylist()) for w in ('red', 'blue', 'green')])")
				if got != "[[2], [1, 3], [0]]" {
					t.Errorf("after %s pylance finds %s", then, got)
				}
			}
		})
	}
}

func TestRowIDsAndVersions(t *testing.T) {
	p, s := startPeer(t), local(t)
	table := must(s.Create(t.Context(), s.location, rows(0, 2), lance.CreateOptions{StableRowIDs: true}))(t)
	p.run(t, s, "table().insert(rows(2, 1)); table().delete('id = 2')")
	must(s.Append(t.Context(), table, rows(3, 1)))(t)
	must(s.replace(t, "note", 0, []uint32{1}, 5))(t)
	got := p.run(t, s, `
table().insert(rows(4, 1))
for row in table().to_table(["id", "_rowid", "_rowaddr", "_row_created_at_version", "_row_last_updated_at_version"]).to_pylist():
    print(row["id"], row["_rowid"], row["_rowaddr"] >> 32, row["_row_created_at_version"], row["_row_last_updated_at_version"], end="; ")`)
	if want := "0 0 0 1 5; 1 1 0 1 5; 3 3 2 4 4; 4 4 3 6 6;"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestPylanceFindsOurVersions(t *testing.T) {
	p := startPeer(t)
	for _, newNames := range []string{"False", "True"} {
		s := local(t)
		p.run(t, s, "lance.write_dataset(rows(0, 1), location, enable_v2_manifest_paths="+newNames+").tags.create('first', 1); table().update_config({'a': 'b'}); table().tags.create('second', 2)")
		for id := 1; id < 4; id++ {
			must(s.Append(t.Context(), s.open(t), rows(id, 1)))(t)
		}
		if _, err := os.Stat(s.location + "/_versions/5.manifest"); (err == nil) != (newNames == "False") {
			t.Errorf("with enable_v2_manifest_paths=%s: %v", newNames, err)
		}
		// This leaves a gap above the last version that pylance wrote.
		p.run(t, s, "import datetime; table().cleanup_old_versions(datetime.timedelta(0), error_if_tagged_old_versions=False); assert table().config()['a'] == 'b'")
		// With this scheme pylance goes by the version hint, as it does in S3's directory buckets.
		if got := p.run(t, s, "print(lance.dataset('file-object-store://' + location).version)"); got != "5" {
			t.Errorf("by the hint pylance finds version %s", got)
		}
		if ids, _ := p.agree(t, s); len(ids) != 4 {
			t.Errorf("got %v", ids)
		}
	}
}

func TestRefusals(t *testing.T) {
	p := startPeer(t)
	for part, script := range map[string]string{
		"file format 0.1": "lance.write_dataset(rows(0, 1), location, data_storage_version='0.1')",
		"shallow clone":   "lance.write_dataset(rows(0, 1), location + '.source').shallow_clone(location, 1)",
		"write-ahead log": `
key = pa.field("id", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true"})
lance.write_dataset(rows(0, 1).cast(pa.schema([key, ("note", pa.int64())])), location).initialize_mem_wal()`,
	} {
		s := local(t)
		p.run(t, s, script)
		_, err := s.Append(t.Context(), s.open(t), rows(1, 1))
		wantError(t, err, lance.ErrUnsupported, part)
	}
	s := local(t)
	p.run(t, s, "lance.write_dataset(rows(0, 1), location).create_branch('side')")
	_, err := s.AddColumns(t.Context(), must(s.reader.Open(t.Context(), s.location, lance.At{Branch: "side"}))(t), int64Field("x"))
	wantError(t, err, lance.ErrUnsupported, "branch")
	_, err = s.AddColumns(t.Context(), must(s.reader.Open(t.Context(), s.location+"/tree/side", lance.At{}))(t), int64Field("x"))
	wantError(t, err, lance.ErrUnsupported, "branch")
}

func TestMistakes(t *testing.T) {
	s, ctx := local(t), t.Context()
	table := s.start(t, lance.CreateOptions{})
	_, err := s.Create(ctx, s.location, rows(0, 1), lance.CreateOptions{})
	wantError(t, err, lance.ErrExists, "already exists")
	_, err = s.AddColumns(ctx, table, int64Field("note"))
	wantError(t, err, lance.ErrInvalid, `"note"`)
	_, err = s.DropColumns(ctx, table, "id", "note", "derived")
	wantError(t, err, lance.ErrInvalid, "at least one")
	_, err = s.DropColumns(ctx, table, "derived.twice")
	wantError(t, err, lance.ErrUnsupported, "top-level")
	_, err = s.Replace(table, "note", 1<<32)
	wantError(t, err, lance.ErrNotFound, "fragment")
	r := must(s.Replace(table, "note", 0))(t)
	wantError(t, r.Stage(ctx, []uint32{10}, int64s(1)), lance.ErrInvalid, "position 10")
	wantError(t, r.Stage(ctx, []uint32{1, 2}, int64s(1)), lance.ErrInvalid, "1 values for 2 rows")
	wantError(t, r.Stage(ctx, []uint32{1}, derive([]int64{1})), lance.ErrInvalid, "note")
	if got := must(r.Commit(ctx))(t).Version(); got != table.Version() || s.open(t).Version() != got {
		t.Errorf("the table moved to version %d", s.open(t).Version())
	}
	check(t, os.RemoveAll(s.location))
	must(s.Append(ctx, s.start(t, lance.CreateOptions{}), rows(20, 1)))(t)
	_, err = s.Append(ctx, table, rows(20, 1))
	wantError(t, err, lance.ErrGone, "created again")
}

// editManifest changes the latest manifest of a table of ours in place.
func editManifest(t *testing.T, s *subject, edit func(*pb.Manifest)) {
	name := must(filepath.Glob(s.location + "/_versions/*.manifest"))(t)[0]
	data := must(os.ReadFile(name))(t)
	m := must(manifest.Parse(data))(t)
	edit(m.Manifest)
	message, position := must(proto.Marshal(m.Manifest))(t), uint64(len(data))
	data = append(binary.LittleEndian.AppendUint32(data, uint32(len(message))), message...)
	check(t, os.WriteFile(name, append(binary.LittleEndian.AppendUint64(data, position), "\x00\x00\x02\x00LANC"...), 0o600))
}

func TestUnknownFieldsAreKeptAndUnknownFlagsRefused(t *testing.T) {
	s := local(t)
	must(s.Create(t.Context(), s.location, rows(0, 2), lance.CreateOptions{StableRowIDs: true}))(t)
	mark := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "from a later Lance")
	editManifest(t, s, func(m *pb.Manifest) {
		for _, message := range []proto.Message{m, m.Fields[0], m.Fragments[0], m.Fragments[0].Files[0]} {
			message.ProtoReflect().SetUnknown(append(message.ProtoReflect().GetUnknown(), mark...))
		}
	})
	table := must(s.replace(t, "note", 0, []uint32{0}, 1))(t)
	table = must(s.AddColumns(t.Context(), table, int64Field("x")))(t)
	table = must(s.DropColumns(t.Context(), table, "x"))(t)
	must(s.Append(t.Context(), table, rows(2, 1)))(t)
	editManifest(t, s, func(m *pb.Manifest) {
		if got := bytes.Count(must(proto.Marshal(m))(t), mark); got != 4 || m.GetVersion() != 5 {
			t.Errorf("version %d has %d of the 4 unknown fields", m.GetVersion(), got)
		}
		m.WriterFlags |= 1 << 40
	})
	_, err := s.Append(t.Context(), s.open(t), rows(3, 1))
	wantError(t, err, lance.ErrUnsupported, "bit 40")
}

// Values that are present, staged twice, out of order and between deleted rows all keep their rows.
func TestReplacementMergesRows(t *testing.T) {
	p := startPeer(t)
	for _, format := range []string{"2.0", "2.1", "2.2"} {
		t.Run(format, func(t *testing.T) {
			s := local(t)
			s.start(t, lance.CreateOptions{FormatVersion: format})
			p.run(t, s, "table().delete('id in (0, 4, 9)')")
			if format != "2.0" { // which cannot store the null structs of the other rows
				must(s.fill(t.Context(), s.open(t), 0, func(id int64) bool { return id%2 == 1 }))(t)
			}
			s.fillAll(t)
			r := must(s.Replace(s.open(t), "derived", 0))(t)
			check(t, r.Stage(t.Context(), []uint32{7, 2, 4}, derive([]int64{99, 2, 99})))
			check(t, r.Stage(t.Context(), []uint32{8, 7}, derive([]int64{8, 7})))
			must(r.Commit(t.Context()))(t)
			p.run(t, s, "import datetime; table().cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)")
			if _, filled := p.agree(t, s); filled != 17 {
				t.Errorf("%d rows are filled", filled)
			}
			if left := must(os.ReadDir(s.location + "/_staged"))(t); len(left) > 0 {
				t.Errorf("%v are left", left)
			}
		})
	}
}

func TestReplacementCostsTheSameFromAnOldBase(t *testing.T) {
	s := newSubject(t, "memory://b/t", &failingStore{files: map[string][]byte{}})
	base := must(s.Create(t.Context(), s.location, rows(0, 40), lance.CreateOptions{FragmentRows: 1}))(t)
	var reads []int64
	for fragment := range uint64(40) {
		ctx, meter := testtables.Metered(t)
		r := must(s.Replace(base, "note", fragment))(t)
		check(t, r.Stage(ctx, []uint32{0}, int64s(1)))
		must(r.Commit(ctx))(t)
		reads = append(reads, meter.Usage().Reads)
	}
	if reads[39] != reads[5] {
		t.Errorf("the requests of each commit are %v", reads)
	}
}

func TestSecondOfTwoReplacementsConflicts(t *testing.T) {
	s := local(t)
	base := s.start(t, lance.CreateOptions{})
	must(s.fill(t.Context(), base, 0, func(id int64) bool { return id < 3 }))(t)
	_, err := s.fill(t.Context(), base, 0, func(id int64) bool { return id > 6 })
	wantError(t, err, lance.ErrConflict, "was written")
	if _, filled := verify(t, s.open(t)); filled != 3 {
		t.Errorf("%d rows are filled", filled)
	}
}

func TestReplacementAtTheEdges(t *testing.T) {
	p := startPeer(t)
	t.Run("deleted rows of a column without nulls", func(t *testing.T) {
		s := local(t)
		p.run(t, s, "lance.write_dataset(rows(0, 4).cast(pa.schema([('id', pa.int64()), pa.field('note', pa.int64(), False)])), location).delete('id in (0, 3)')")
		must(s.replace(t, "note", 0, []uint32{2}, 7))(t)
		if got := p.run(t, s, "table().validate(); print(table().to_table().to_pydict())"); got != "{'id': [1, 2], 'note': [0, 7]}" {
			t.Errorf("pylance finds %s", got)
		}
	})
	t.Run("a fragment whose only file was dropped", func(t *testing.T) {
		s := local(t)
		table := must(s.Create(t.Context(), s.location, rows(0, 2), lance.CreateOptions{}))(t)
		must(s.DropColumns(t.Context(), must(s.AddColumns(t.Context(), table, int64Field("x")))(t), "id", "note"))(t)
		const show = "print(table().to_table().to_pydict())"
		before := p.run(t, s, show)
		must(s.replace(t, "x", 0, []uint32{1}, 7))(t)
		if after := p.run(t, s, show); before != "{'x': [None, None]}" || after != "{'x': [None, 7]}" {
			t.Errorf("pylance finds %s and then %s", before, after)
		}
	})
	t.Run("an external blob", func(t *testing.T) {
		s := local(t)
		p.run(t, s, `
open(location + ".bin", "w").write("outside")
blobs = pa.table([lance.blob_array(["file://" + location + ".bin", b"inside"])], pa.schema([lance.blob_field("b")]))
lance.write_dataset(blobs, location, data_storage_version="2.2", allow_external_blob_outside_bases=True)`)
		r := must(s.Replace(s.open(t), "b", 0))(t)
		check(t, r.Stage(t.Context(), []uint32{1}, derive([]int64{1}).(*array.Struct).Field(1)))
		_, err := r.Commit(t.Context())
		wantError(t, err, lance.ErrUnsupported, "external blob")
	})
	t.Run("a null struct in format 2.0", func(t *testing.T) {
		s := local(t)
		_, err := s.fill(t.Context(), s.start(t, lance.CreateOptions{FormatVersion: "2.0"}), 0, func(id int64) bool { return id > 0 })
		wantError(t, err, lance.ErrInvalid, "null struct")
	})
}

func TestReplacementReleasesItsMemory(t *testing.T) {
	s := local(t)
	table := must(s.fill(t.Context(), s.start(t, lance.CreateOptions{}), 0, func(id int64) bool { return id < 6 }))(t)
	r, _, err := s.stage(t.Context(), table, 0, every)
	check(t, err)
	ctx, meter := testtables.Metered(t)
	must(r.Commit(ctx))(t)
	if usage := meter.Usage(); usage.Held != 0 || usage.Peak < int64(2*len(payload(0))) {
		t.Errorf("%+v", usage)
	}
}

func TestVoidCheckpointsAreNotUsed(t *testing.T) {
	for name, spoil := range map[string]func(*subject){
		"the column was dropped and added again": func(s *subject) {
			must(s.AddColumns(t.Context(), must(s.DropColumns(t.Context(), s.open(t), "derived"))(t), derivedField("2.2")))(t)
		},
		"the side files were cleaned up": func(s *subject) {
			check(t, os.Remove(must(filepath.Glob(s.location + "/data/*/*.blob"))(t)[0]))
		},
		"they are a week old": func(s *subject) {
			for _, name := range must(filepath.Glob(s.location + "/_staged/*"))(t) {
				check(t, os.Chtimes(name, time.Time{}, time.Now().AddDate(0, 0, -7)))
			}
		},
	} {
		s := local(t)
		_, _, err := s.stage(t.Context(), s.start(t, lance.CreateOptions{}), 0, func(id int64) bool { return id < 4 })
		check(t, err)
		spoil(s)
		if staged := must(must(s.Replace(s.open(t), "derived", 0))(t).Staged(t.Context()))(t); len(staged) > 0 {
			t.Errorf("%s: %v are staged", name, staged)
		}
		s.fillAll(t)
		if _, filled := verify(t, s.open(t)); filled != 20 {
			t.Errorf("%s: %d rows are filled", name, filled)
		}
	}
}
