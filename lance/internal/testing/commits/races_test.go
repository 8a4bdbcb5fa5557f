package commits

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/lance"
)

// Each of our writes is prepared, then pylance commits, and then we do.
func TestLostRaces(t *testing.T) {
	p := startPeer(t)
	for _, c := range []struct {
		name, theirs        string
		replace, appendRows error
		filled              int
	}{
		{"append", "table().insert(rows(100, 3))", nil, nil, 10},
		{"delete", "table().delete('id in (0, 4, 9)')", nil, nil, 7},
		{"update", "table().update({'note': '1'}, 'id = 3')", nil, nil, 9},
		{"index", "table().create_scalar_index('id', 'BTREE')", nil, nil, 10},
		{"new column", "table().add_columns({'other': 'id + 1'})", nil, nil, 10},
		{"delete the fragment", "table().delete('id < 10')", lance.ErrConflict, nil, 0},
		{"compact", "table().optimize.compact_files()", lance.ErrConflict, nil, 0},
		{"drop and add again", "f = table().schema.field('derived'); table().drop_columns(['derived']); table().add_columns(f)", lance.ErrConflict, nil, 0},
		{"drop a given column", "table().drop_columns(['note'])", nil, lance.ErrConflict, 10},
		{"cast a given column", "table().alter_columns({'path': 'note', 'data_type': pa.int32()})", nil, lance.ErrConflict, 10},
		{"clean up", "import datetime; table().delete('id = 1'); table().cleanup_old_versions(datetime.timedelta(0))", lance.ErrConflict, lance.ErrConflict, 0},
		{"overwrite", "lance.write_dataset(rows(100, 20), location, mode='overwrite', max_rows_per_file=10)", lance.ErrGone, lance.ErrGone, 0},
		{"restore", "table().delete('id = 1'); table().checkout_version(2).restore()", lance.ErrGone, lance.ErrGone, 0},
	} {
		for _, stable := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, " stable=", stable), func(t *testing.T) {
				s := local(t)
				table := s.start(t, lance.CreateOptions{StableRowIDs: stable})
				r, _, err := s.stage(t.Context(), table, 0, every)
				check(t, err)
				p.run(t, s, c.theirs)
				before, _ := verify(t, s.open(t))
				if _, err := r.Commit(t.Context()); !errors.Is(err, c.replace) {
					t.Fatalf("the replacement gave %v; want %v", err, c.replace)
				}
				if _, err = s.Append(t.Context(), table, rows(1000, 2)); !errors.Is(err, c.appendRows) {
					t.Fatalf("the append gave %v; want %v", err, c.appendRows)
				} else if err == nil {
					before = append(before, 1000, 1001)
				}
				if ids, filled := p.agree(t, s); !slices.Equal(ids, before) || filled != c.filled {
					t.Errorf("got %v with %d filled; want %v with %d", ids, filled, before, c.filled)
				}
			})
		}
	}
}

// pylance prepares a write, then we commit, and then it does. It may refuse, and must not undo ours.
func TestPylanceLosesRaces(t *testing.T) {
	p := startPeer(t)
	for _, theirs := range []string{
		"old.insert(rows(100, 3))", "old.delete('id = 15')", "old.delete('id = 4')", "old.update({'note': '1'}, 'id = 14')",
		"old.optimize.compact_files()", "old.add_columns({'other': 'id + 1'})",
	} {
		t.Run(theirs, func(t *testing.T) {
			s := local(t)
			table := s.start(t, lance.CreateOptions{StableRowIDs: true})
			p.run(t, s, "old = table()")
			must(s.fill(t.Context(), table, 0, func(id int64) bool { return id != 4 }))(t)
			must(s.Append(t.Context(), table, rows(1000, 2)))(t)
			if _, err := p.try(s, theirs); err != nil && !strings.Contains(err.Error(), "onflict") {
				t.Fatal(err)
			}
			if ids, filled := p.agree(t, s); filled != 9 || !slices.Contains(ids, 1001) {
				t.Errorf("got %v with %d filled", ids, filled)
			}
		})
	}
}

const otherWriter = `
for i in range(%d):
    for step in (
        lambda: table().insert(rows(1000 + 10 * i, 10)),
        lambda: table().delete(f"id = {1000 + 10 * i}"),
        lambda: table().update({"note": "note + 1"}, f"id = {i}"),
        lambda: i %% 3 == 2 and table().optimize.compact_files(),
    ):
        while True:
            try:
                step()
                break
            except Exception as error:
                if "onflict" not in str(error) and "concurrent" not in str(error):
                    raise
`

func TestSideBySide(t *testing.T) {
	p := startPeer(t)
	t.Run("local 2.1", func(t *testing.T) { sideBySide(t, p, local(t), lance.CreateOptions{FormatVersion: "2.1"}) })
	t.Run("local stable", func(t *testing.T) { sideBySide(t, p, local(t), lance.CreateOptions{StableRowIDs: true}) })
	t.Run("s3", func(t *testing.T) {
		b := buckettest.S3(t)
		b.Put("ready", []byte("x"))
		s := newSubject(t, b.URL+"/t.lance", b.Store())
		p.run(t, s, fmt.Sprintf("options = dict(o.split('=', 1) for o in %q.split()) | {'allow_http': 'true'}", strings.Join(b.StorageOptions, " ")))
		sideBySide(t, p, s, lance.CreateOptions{})
	})
}

func sideBySide(t *testing.T, p *peer, s *subject, options lance.CreateOptions) {
	rounds := 6
	if lance.IsRemote(s.location) {
		rounds = 3
	}
	first := s.start(t, options)
	p.run(t, s, "table()")
	group, ctx := errgroup.WithContext(t.Context())
	done := make(chan struct{})
	group.Go(func() error {
		defer close(done)
		_, err := p.try(s, fmt.Sprintf(otherWriter, rounds))
		return err
	})
	group.Go(func() error {
		for i := range 2 * rounds {
			if _, err := s.Append(ctx, first, rows(2000+3*i, 3)); err != nil {
				return err
			}
		}
		return nil
	})
	conflicts := 0
	group.Go(func() error {
		for round := int64(0); ; round++ {
			table, err := s.reader.Open(ctx, s.location, lance.At{})
			if err != nil {
				return err
			}
			fragments := table.Fragments()
			_, err = s.fill(ctx, table, fragments[int(round)%len(fragments)].ID, func(id int64) bool { return (id+round)%3 == 0 })
			if errors.Is(err, lance.ErrConflict) {
				conflicts++
			} else if err != nil {
				return err
			}
			select {
			case <-done:
				return nil
			case <-time.After(time.Duration(round%8) * 5 * time.Millisecond): // leaves gaps in which a compaction can win
			}
		}
	})
	check(t, group.Wait())
	s.fillAll(t)

	var want []int64
	for id := range int64(2000 + 6*rounds) {
		if id < 20 || id >= 2000 || id >= 1000 && id < int64(1000+10*rounds) && id%10 != 0 {
			want = append(want, id)
		}
	}
	if ids, filled := p.agree(t, s); !slices.Equal(ids, want) || filled != len(want) {
		t.Errorf("got %v with %d filled; want %v", ids, filled, want)
	}
	if got := p.run(t, s, "print(table().count_rows('note = 1'), table().count_rows('note > 1'))"); got != fmt.Sprint(rounds, 0) {
		t.Errorf("the counts of rows that were updated once and more often are %s", got)
	}
	var writers strings.Builder
	filledBefore := 0
	for version := range s.open(t).Version() {
		table := must(s.reader.Open(t.Context(), s.location, lance.At{Version: version + 1}))(t)
		writers.WriteString(map[bool]string{true: "o", false: "P"}[strings.HasPrefix(table.Writer(), "lanceql")])
		if lance.IsRemote(s.location) {
			continue
		}
		_, filled := verify(t, table)
		if commit := must(table.Commit(t.Context(), version+1))(t); filled < filledBefore && commit.Operation != "Delete" {
			t.Errorf("version %d, a %s, lost %d values", version+1, commit.Operation, filledBefore-filled)
		}
		filledBefore = filled
	}
	t.Logf("%d conflicts; ours and pylance's commits: %s", conflicts, &writers)
}

func TestManyWritersOfOurs(t *testing.T) {
	race := func(t *testing.T, location string, remote lance.Store) {
		table := newSubject(t, location, remote).start(t, lance.CreateOptions{StableRowIDs: true})
		var group errgroup.Group
		for i := range 6 {
			s := newSubject(t, location, remote)
			group.Go(func() error {
				_, err := s.Append(t.Context(), table, rows(20+5*i, 5))
				if err == nil && i < 2 {
					_, err = s.fill(t.Context(), table, uint64(i), every)
				}
				return err
			})
		}
		check(t, group.Wait())
		latest := newSubject(t, location, remote).open(t)
		if ids, filled := verify(t, latest); len(slices.Compact(ids)) != 50 || filled != 20 || latest.Version() != 10 {
			t.Errorf("version %d has %v with %d filled", latest.Version(), ids, filled)
		}
	}
	t.Run("local", func(t *testing.T) { race(t, t.TempDir()+"/t.lance", nil) })
	buckettest.EachWritable(t, func(t *testing.T, b *buckettest.Bucket) { race(t, b.URL+"/t.lance", b.Store()) })
}
