package blobs

import (
	"fmt"
	"mime"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/signing"
)

func TestParseRanges(t *testing.T) {
	const huge = "99999999999999999999999"
	var scattered, adjacent []string
	for i := range maxRanges + 1 {
		scattered = append(scattered, fmt.Sprintf("%d-%d", 2*i, 2*i))
		adjacent = append(adjacent, fmt.Sprintf("%d-%d", i, i))
	}
	for header, want := range map[string][]byteRange{
		"bytes=0-1": {{0, 2}}, "BYTES=999-": {{999, 1}}, "bytes=-500": {{500, 500}}, "bytes=-5000": {{0, 1000}},
		"bytes=10-5000": {{10, 990}}, "bytes=0-" + huge: {{0, 1000}}, "bytes=-" + huge: {{0, 1000}},
		"bytes=9-9, ,\t0-0,": {{9, 1}, {0, 1}}, "bytes=2000-,5-6": {{5, 2}},
		"bytes=0-,0-,0-": {{0, 1000}}, "bytes=" + strings.Join(adjacent, ","): {{0, maxRanges + 1}},
		"": nil, "items=0-1": nil, "0-1": nil, "bytes=" + strings.Join(scattered, ","): nil,
	} {
		if got, ok := parseRanges(header, 1000); !ok || !slices.Equal(got, want) {
			t.Errorf("%.40q gave %v, %v; want %v", header, got, ok, want)
		}
	}
	for _, specs := range []string{"1000-", "1000-1001", huge + "-", "-0", "", "-", "5", "5-2", "a-b", "+1-2", "--1", "0-1,x", "1-2-3"} {
		if got, ok := parseRanges("bytes="+specs, 1000); ok {
			t.Errorf("%q gave %v", specs, got)
		}
	}
}

func TestFileNamesStayText(t *testing.T) {
	for table, want := range map[string]string{
		"2024/photos":              "photos-a.b-7.png",
		"猫 #1":                     "猫__1-a.b-7.png",
		"x\";\r\nSet-Cookie: a=\\": "x____Set-Cookie__a__-a.b-7.png",
		".hidden":                  "hidden-a.b-7.png",
		strings.Repeat("猫", 100):   strings.Repeat("猫", 26) + "-a.b-7.png",
	} {
		claim := signing.BlobClaim{Snapshot: catalog.Snapshot{Table: table}, Column: "a.b", Download: true}
		header := contentDisposition(&claim, 7, media.Type{Extension: ".png"})
		disposition, parameters, err := mime.ParseMediaType(header)
		if err != nil || disposition != "attachment" || parameters["filename"] != want {
			t.Errorf("%q gave %s (%v); want the name %s", table, header, err, want)
		}
	}
}
