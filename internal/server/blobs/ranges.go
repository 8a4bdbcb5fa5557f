package blobs

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// maxRanges bounds the parts of one answer, each of which is a read. Past it the whole value is sent,
// as RFC 9110 §14.2 allows.
const maxRanges = 128

type byteRange struct{ start, length int64 }

func (r byteRange) end() int64 { return r.start + r.length }

func (r byteRange) contentRange(size int64) string {
	return "bytes " + strconv.FormatInt(r.start, 10) + "-" + strconv.FormatInt(r.end()-1, 10) + "/" + strconv.FormatInt(size, 10)
}

// requestedRanges applies RFC 9110 §13.1.5 and §14. No ranges with ok means the whole value; not ok means 416.
func requestedRanges(r *http.Request, etag string, size int64) (ranges []byteRange, ok bool) {
	// Ranges are defined for GET alone. An empty value has no range, yet players open every source with one.
	if r.Method != http.MethodGet || size == 0 {
		return nil, true
	}
	// A value has no modification date, so only its own strong tag can match.
	if condition := r.Header.Get("If-Range"); condition != "" && condition != etag {
		return nil, true
	}
	return parseRanges(r.Header.Get("Range"), size)
}

func parseRanges(header string, size int64) (ranges []byteRange, ok bool) {
	unit, specs, found := strings.Cut(header, "=")
	if !found || !strings.EqualFold(unit, "bytes") {
		return nil, true
	}
	var total int64
	for spec := range strings.SplitSeq(specs, ",") {
		if spec = strings.Trim(spec, " \t"); spec == "" {
			continue
		}
		part, valid := parseRange(spec, size)
		if !valid {
			return nil, false
		}
		if part.length > 0 {
			ranges = append(ranges, part)
			total = min(total+part.length, size+1)
		}
	}
	if len(ranges) == 0 {
		return nil, false
	}
	// Overlapping ranges must not multiply the answer.
	if total > size || len(ranges) > maxRanges {
		ranges = coalesce(ranges)
	}
	if len(ranges) > maxRanges {
		return nil, true
	}
	return ranges, true
}

// parseRange reads "first-last", "first-" or "-suffix". A valid range that misses the value has length 0.
func parseRange(spec string, size int64) (part byteRange, valid bool) {
	firstText, lastText, found := strings.Cut(spec, "-")
	first, hasFirst := parsePosition(firstText)
	last, hasLast := parsePosition(lastText)
	switch {
	case firstText == "" && hasLast:
		length := min(last, size)
		return byteRange{size - length, length}, true
	case found && hasFirst && lastText == "":
		last = math.MaxInt64
	case !hasFirst || !hasLast || last < first:
		return byteRange{}, false
	}
	if first >= size {
		return byteRange{}, true
	}
	return byteRange{first, min(last, size-1) - first + 1}, true
}

// parsePosition saturates, since a position may have any number of digits.
func parsePosition(text string) (int64, bool) {
	if text == "" || strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' }) {
		return 0, false
	}
	position, _ := strconv.ParseInt(text, 10, 64) // gives the largest int64 on overflow
	return position, true
}

func coalesce(ranges []byteRange) []byteRange {
	slices.SortFunc(ranges, func(a, b byteRange) int { return cmp.Compare(a.start, b.start) })
	merged := ranges[:1]
	for _, next := range ranges[1:] {
		if last := &merged[len(merged)-1]; next.start <= last.end() {
			last.length = max(last.end(), next.end()) - last.start
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// listsTag reports whether If-Match or If-None-Match names etag. Only the latter accepts a weak tag.
func listsTag(headers []string, etag string, weak bool) bool {
	for _, header := range headers {
		for tag := range strings.SplitSeq(header, ",") {
			tag = strings.Trim(tag, " \t")
			if weak {
				tag = strings.TrimPrefix(tag, "W/")
			}
			if tag == "*" || tag == etag {
				return true
			}
		}
	}
	return false
}
