//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// F16C, which the half-float kernel needs, is older than both of these and comes with them.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// Float32 returns the fastest loops that this processor runs.
func Float32() Set[float32] {
	if !hasAVX2 {
		return Portable[float32]()
	}
	return Set[float32]{squaredL2AVX2, dotAVX2, dotAndSquareAVX2}
}

// WidenFloat16 decodes len(to) half floats.
func WidenFloat16(to []float32, from []byte) {
	done := wholeRegisters(to)
	widenFloat16AVX2(to[:done], from[:2*done])
	widenFloat16Portable(to[done:], from[2*done:])
}

// WidenBFloat16 decodes len(to) bfloat16 values.
func WidenBFloat16(to []float32, from []byte) {
	done := wholeRegisters(to)
	widenBFloat16AVX2(to[:done], from[:2*done])
	widenBFloat16Portable(to[done:], from[2*done:])
}

// wholeRegisters is how many of the values the widening kernels can take.
func wholeRegisters(values []float32) int {
	if !hasAVX2 {
		return 0
	}
	return len(values) &^ 7
}

// The distance kernels read len(vector) values of each argument.

//go:noescape
func squaredL2AVX2(query, vector []float32) float32

//go:noescape
func dotAVX2(query, vector []float32) float32

//go:noescape
func dotAndSquareAVX2(query, vector []float32) (product, square float32)

// The widening kernels take a multiple of 8 values, and run no vector instruction for none.

//go:noescape
func widenFloat16AVX2(to []float32, from []byte)

//go:noescape
func widenBFloat16AVX2(to []float32, from []byte)

var (
	sumTables, weighTables   = choose(sumTablesAVX2, sumTablesPortable), choose(weighTablesAVX2, weighTablesPortable)
	dotBytes, squaredL2Bytes = choose(dotBytesAVX2, dotBytesPortable), choose(squaredL2BytesAVX2, squaredL2BytesPortable)
)

func choose[F any](avx2, portable F) F {
	if hasAVX2 {
		return avx2
	}
	return portable
}

// The kernels over codes check no lengths. Their callers in codes.go do.

//go:noescape
func sumTablesAVX2(sums []float32, codes []byte, tables []Table)

//go:noescape
func weighTablesAVX2(sum *Table, weights []float32, tables []Table)

//go:noescape
func dotBytesAVX2(query []float32, code []byte) float32

//go:noescape
func squaredL2BytesAVX2(query []float32, code []byte) float32
