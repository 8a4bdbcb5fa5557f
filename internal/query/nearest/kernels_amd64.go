//go:build !purego

package nearest

import "golang.org/x/sys/cpu"

// F16C, which the half-float kernel needs, is older than both of these and comes with them.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func float32Kernels() kernels[float32] {
	if !hasAVX2 {
		return portableKernels[float32]()
	}
	return kernels[float32]{squaredL2AVX2, dotAVX2, dotAndSquareAVX2}
}

func widenFloat16(to []float32, from []byte) {
	done := wholeRegisters(to)
	widenFloat16AVX2(to[:done], from[:2*done])
	widenFloat16Portable(to[done:], from[2*done:])
}

func widenBFloat16(to []float32, from []byte) {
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
