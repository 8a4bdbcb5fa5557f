package signing

import (
	"crypto/rand"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

var (
	noon     = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	snapshot = catalog.Snapshot{Table: "photos #1", Branch: "b", Version: 7, Fingerprint: [16]byte{1, 2, 3, 15: 16}}
	blob     = BlobClaim{
		Snapshot: snapshot, Column: "frames.image", Address: 3<<32 | 5, Element: 2,
		Offset: 10, Length: 20, Download: true, Thumbnail: 256, Expires: noon.Add(time.Hour),
	}
	export = ExportClaim{Snapshot: snapshot, Query: []byte(`{"where":"id > 3"}`), Expires: noon.Add(time.Hour)}
)

func signerAt(t testing.TB, now time.Time, keys ...string) *Signer {
	t.Helper()
	s, err := New(keys...)
	if err != nil {
		t.Fatal(err)
	}
	s.now = func() time.Time { return now }
	return s
}

func reason(err error) any {
	if coded, ok := errors.AsType[*errcode.Error](err); ok && coded.Code == errcode.Forbidden {
		return coded.Details["reason"]
	}
	return err
}

// URLs outlive the release that issued them.
func TestIssuedURLsStayValid(t *testing.T) {
	const blobPath = "/blobs/v1.CXBob3RvcyAjMQFiBwECAwAAAAAAAAAAAAAAABDQwfeGBwxmcmFtZXMuaW1hZ2WFgICAMAIKFIACAb9U6M4Jpgi8pN6GwfbyiEk"
	const exportPath = "/exports/v1.CXBob3RvcyAjMQFiBwECAwAAAAAAAAAAAAAAABDQwfeGB6pWKs9ILUpVslLKTFGwUzBWqgUMAAkHFzzVssGQ_65Cm3S17_M"
	s := signerAt(t, noon, "key")
	if got, err := s.ParseBlob(blobPath); err != nil || got != blob {
		t.Errorf("ParseBlob = %+v, %v", got, err)
	}
	if got, err := s.ParseExport(exportPath); err != nil || !reflect.DeepEqual(got, export) {
		issued, _ := s.ExportURL("", export)
		t.Errorf("ParseExport = %+v, %v; today's is %s", got, err, issued)
	}
}

// placed has a claim of each source of format v2, by the path that was issued for it.
var placed = map[string]lance.Place{
	"/blobs/v2.AXTQwfeGBwFjAgERAAABAGGlrOyvWUdmiY_7zLeCZyyABawCmPk3J8ojtOODoA9-UmJP7w":              {Placement: lance.InDataFile, File: "data/011000011010010110101100ecaf594766898ffbccb782672c.lance", Offset: 640, Size: 300},
	"/blobs/v2.AXTQwfeGBwFjAgIRAAACB3RyZWUvYi9gQfjGO3xGy5OzVVhvkgPjgICAgCAJAqSSDWW__OI3aej_bE5NLMg": {Placement: lance.Packed, File: "tree/b/data/6041f8c6-3b7c-46cb-93b3-55586f9203e3.lance", SideFile: 2, Offset: 1 << 33, Size: 9},
	"/blobs/v2.AXTQwfeGBwFjAgMRAQFiAAd4LmxhbmNlAICAwAIDensQAV9pkyxnAGN7KEDolQ":                      {Placement: lance.Dedicated, File: "x.lance", InBase: true, Branch: "b", SideFile: 3, Size: 5 << 20},
	"/blobs/v2.AXTQwfeGBwFjAgQRAwADAGBB-MY7fEbLk7NVWG-SA-MBAtgzRHb1_F-suwXcewkPSNk":                 {Placement: lance.Managed, File: "_blobs/6041f8c6-3b7c-46cb-93b3-55586f9203e3.blob", InBase: true, Base: 2, Offset: 1, Size: 2},
	"/blobs/v2.AXTQwfeGBwFjAgURAAAADGRhdGEveC5sYW5jZQeEBwUBBAEDBgNyYXd9Hb5ejrBL3GFEGt-daIbf": {Placement: lance.InColumn, File: "data/x.lance", Size: 7, Cell: lance.Cell{
		FileSize: 900, Row: 5, Element: 2, Field: lance.StoredField{Column: 1, LastColumn: 4, IsMember: true, StructID: 3, MemberID: 6, MemberName: "raw"},
	}},
	"/blobs/v2.AXTQwfeGBwFjAgYRAAAADGRhdGEveC5sYW5jZQCEBwUBBABhGhn1vvWSyNNyAYlX9-fT": {Placement: lance.External, File: "data/x.lance", Cell: lance.Cell{FileSize: 900, Row: 5, Element: 2, Field: lance.StoredField{Column: 1, LastColumn: 4}}},
}

func TestFormatV2NeverChanges(t *testing.T) {
	everyOption := blob
	everyOption.FileName, everyOption.AddExtension = "猫", true
	everyOption.Image = Image{Format: JPEG, Width: 640, Height: 480, Cover: true, Quality: 70, At: 1500 * time.Millisecond}
	claims := map[string]BlobClaim{"/blobs/v2.CXBob3RvcyAjMdDB94YHDGZyYW1lcy5pbWFnZQIAAWIHAQIDAAAAAAAAAAAAAAAAEIWAgIAwAQoUAgMD54yrAQSAAgUCgAXgAwFG4MZbSxhtSuTrQ7blJRo9ljiv_A": everyOption}
	for path, place := range placed {
		claims[path] = BlobClaim{
			Snapshot: catalog.Snapshot{Table: "t"}, ByPlace: true, Place: place, Column: "c", Element: 2, RowID: 17, Expires: blob.Expires,
		}
	}
	s := signerAt(t, noon, "key")
	for path, claim := range claims {
		if issued := s.blobURL("", claim); issued != path {
			t.Errorf("%s is now %s", path, issued)
		} else if got, err := s.ParseBlob(path); err != nil || got != claim {
			t.Errorf("%s: %+v, %v", path, got, err)
		}
	}
}

func TestEveryFileNameSurvivesPacking(t *testing.T) {
	const nearlyPacked = `(.{0,3})(data/[012]{24}[0-9a-gA]{26}\.lance|(data|_blobs)/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{11,13}\.(lance|blob))`
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(nearlyPacked).Draw(t, "name")
		if r := (claimReader{rest: appendFileName(nil, name)}); r.fileName() != name || r.short || len(r.rest) > 0 {
			t.Fatal("it came back changed")
		}
	})
}

func TestClaimsOfALaterReleaseAreRefused(t *testing.T) {
	s := signerAt(t, noon)
	path := s.appendSigned(nil, BlobRoute, formatV2, func(b []byte, names *nameEncoder) []byte { return append(blob.appendV2(b, names), 99) })
	if _, err := s.ParseBlob(string(path)); reason(err) != "INVALID_SIGNATURE" {
		t.Errorf("an unknown option: %v", err)
	}
}

func TestEveryClaimSurvivesItsURL(t *testing.T) {
	s := signerAt(t, noon)
	rapid.Check(t, func(t *rapid.T) {
		claim := blob
		claim.Table, claim.Branch, claim.Column = rapid.String().Draw(t, "table"), rapid.String().Draw(t, "branch"), rapid.String().Draw(t, "column")
		claim.Address, claim.Element = rapid.Uint64().Draw(t, "address"), rapid.IntMin(0).Draw(t, "element")
		claim.Offset, claim.Length = rapid.Int64Min(0).Draw(t, "offset"), rapid.Int64Min(EmptyWindow).Draw(t, "length")
		if got, err := s.ParseBlob(s.blobURL("", claim)); err != nil || got != claim {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestAnyChangeIsRefused(t *testing.T) {
	s := signerAt(t, noon, "key")
	for _, column := range []string{"a", "ab", "abc"} { // each amount of base64 padding
		claim := blob
		claim.Column = column
		path := s.blobURL("", claim)
		for i := len(BlobRoute); i < len(path); i++ {
			changed := []string{path[:i], path[:i] + path[i+1:]}
			for c := range byte(128) {
				changed = append(changed, path[:i+1]+string(c)+path[i+1:])
				if c != path[i] {
					changed = append(changed, path[:i]+string(c)+path[i+1:])
				}
			}
			for _, other := range changed {
				if _, err := s.ParseBlob(other); reason(err) != "INVALID_SIGNATURE" {
					t.Fatalf("%q: %v", other, err)
				}
			}
		}
		if _, err := s.ParseExport(ExportRoute + strings.TrimPrefix(path, BlobRoute)); reason(err) != "INVALID_SIGNATURE" {
			t.Errorf("a blob's token as an export's: %v", err)
		}
	}
}

func TestKeysRotate(t *testing.T) {
	old, both, fresh := signerAt(t, noon, "old"), signerAt(t, noon, "new", "old"), signerAt(t, noon, "new")
	if _, err := both.ParseBlob(old.blobURL("", blob)); err != nil {
		t.Errorf("a second key must verify: %v", err)
	}
	if _, err := fresh.ParseBlob(both.blobURL("", blob)); err != nil {
		t.Errorf("the first key must sign: %v", err)
	}
	if _, err := fresh.ParseBlob(old.blobURL("", blob)); reason(err) != "INVALID_SIGNATURE" {
		t.Errorf("a retired key: %v", err)
	}
	if _, err := signerAt(t, noon).ParseBlob(signerAt(t, noon).blobURL("", blob)); err == nil {
		t.Error("two random keys are the same")
	}
	if _, err := New("good", ""); err == nil {
		t.Error("an empty key was taken")
	}
}

func TestExpiredURLsSaySo(t *testing.T) {
	s := signerAt(t, blob.Expires, "key")
	if _, err := s.ParseBlob(s.blobURL("", blob)); reason(err) != "EXPIRED" {
		t.Errorf("blob: %v", err)
	}
	path, _ := s.ExportURL("", export)
	if _, err := s.ParseExport(path); reason(err) != "EXPIRED" {
		t.Errorf("export: %v", err)
	}
}

func TestExpiryIsRoundedUpInProportion(t *testing.T) {
	for lifetime, want := range map[time.Duration]time.Duration{
		time.Second: 2 * time.Second, time.Minute: 70 * time.Second, time.Hour: 75 * time.Minute,
		6 * time.Hour: 7 * time.Hour, 168 * time.Hour: 169 * time.Hour,
	} {
		for _, late := range []time.Duration{1, time.Second} {
			if got := signerAt(t, noon.Add(late)).Expiry(lifetime); !got.Equal(noon.Add(want)) {
				t.Errorf("Expiry(%v) at noon + %v = %v", lifetime, late, got)
			}
		}
	}
}

func TestExportsAreBounded(t *testing.T) {
	s := signerAt(t, noon)
	claim := export
	claim.Query = []byte(strings.Repeat("x", maxExportQueryBytes))
	path, err := s.ExportURL("", claim)
	if got, _ := s.ParseExport(path); err != nil || !reflect.DeepEqual(got, claim) {
		t.Errorf("a query at the limit: %v", err)
	}
	noise := make([]byte, maxExportURLBytes)
	_, _ = rand.Read(noise)
	for _, query := range [][]byte{append(claim.Query, 'x'), noise} {
		claim.Query = query
		if _, err := s.ExportURL("", claim); errcode.Of(err) != errcode.LimitExceeded {
			t.Errorf("a query of %d bytes: %v", len(query), err)
		}
	}
}

func BenchmarkBlobURL(b *testing.B) {
	s := signerAt(b, noon)
	b.ReportAllocs()
	for b.Loop() {
		s.blobURL("http://127.0.0.1:8080", blob)
	}
}

func (s *Signer) blobURL(base string, c BlobClaim) string {
	return string(s.appendSigned([]byte(base), BlobRoute, formatV2, c.appendV2))
}
