//go:build !purego

package expr

// skipToPair is skipToPairPortable in SSE2, which every amd64 processor has.
//
//go:noescape
func skipToPair(firsts, lasts string, first, last byte) int
