package damage

import (
	"errors"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// ReadLimit is the memory that a fuzz test lets one read have.
const ReadLimit = 1 << 20

// maxAllocated allows for garbage: buffers that doubled, scratch space and a few reads of each column.
const maxAllocated = 64 * ReadLimit

var expected = []error{fault.ErrCorrupt, fault.ErrUnsupported, fault.ErrTooLarge, fault.ErrForbidden, fault.ErrNotFound}

// Refused reports whether err is set. It fails the test for a recovered panic, and for an error that
// damage does not explain.
func Refused(t testing.TB, err error) bool {
	t.Helper()
	if err != nil && (errors.Is(err, fault.ErrPanic) || !slices.ContainsFunc(expected, func(kind error) bool { return errors.Is(err, kind) })) {
		t.Fatal(err)
	}
	return err != nil
}

// Bounded fails the test if the process allocates far more than ReadLimit during work.
func Bounded(t testing.TB, work func()) {
	t.Helper()
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	before := allocated()
	if work(); allocated()-before > maxAllocated {
		t.Fatalf("%d bytes were allocated under a limit of %d", allocated()-before, ReadLimit)
	}
}

// CheckArray fails the test for an array that Arrow finds invalid, or that has more values than its
// read had bytes: values that take no memory would still take their consumer's time.
func CheckArray(t testing.TB, values arrow.Array) {
	t.Helper()
	if n := longest(values.Data()); n > ReadLimit {
		t.Fatalf("%d values of %s under a limit of %d bytes", n, values.DataType(), ReadLimit)
	}
	// Lance writes nulls into fields that are not nullable, and binary of no width, which Arrow's other libraries allow.
	if err := array.ValidateFull(values); err != nil && !strings.Contains(err.Error(), "nullable") && !strings.Contains(err.Error(), "fixed width 0") {
		t.Fatal(err)
	}
}

func longest(data arrow.ArrayData) int {
	n := data.Len()
	for _, child := range data.Children() {
		n = max(n, longest(child))
	}
	return n
}
