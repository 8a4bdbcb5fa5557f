//go:build !amd64 || purego

package expr

func skipToPair(firsts, lasts string, first, last byte) int {
	return skipToPairPortable(firsts, lasts, first, last)
}
