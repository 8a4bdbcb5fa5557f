package expr

import (
	"math/bits"
	"strings"
)

// pairBlock is the most places that skipToPair may leave untested at the end.
const pairBlock = 16

// indexOf is strings.Index for long text. That stops at every occurrence of the first letter, which in prose is one
// byte in twenty. This tests the first and the last byte together, at many places at once.
func indexOf(text, part string) int {
	at, last := 0, len(part)-1
	// Text in which the test keeps passing is left to strings.Index, which is linear at worst.
	for compared := 0; last > 0 && len(text)-at > last+pairBlock && compared <= 4*at+64*len(part); compared += len(part) + pairBlock {
		if at += skipToPair(text[at:], text[at+last:], part[0], part[last]); strings.HasPrefix(text[at:], part) {
			return at
		}
		at++
	}
	if i := strings.Index(text[at:], part); i >= 0 {
		return at + i
	}
	return -1
}

func contains(text, part string) bool { return indexOf(text, part) >= 0 }

// skipToPairPortable gives the first place at which firsts has first and lasts has last, or else one within pairBlock of
// the end of lasts, before which there is none. firsts is the longer.
func skipToPairPortable(firsts, lasts string, first, last byte) (at int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(lasts); at += 8 {
		differs := (wordAt(firsts, at) ^ ones*uint64(first)) | (wordAt(lasts, at) ^ ones*uint64(last))
		if zeros := (differs - ones) &^ differs & highs; zeros != 0 {
			return at + bits.TrailingZeros64(zeros)/8
		}
	}
	return at
}

func wordAt(text string, at int) uint64 {
	b := text[at : at+8]
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}
