package expr

import (
	"math/bits"
	"strings"
)

// indexOf is strings.Index for long text. That stops at every occurrence of the first letter, which in prose is one
// byte in twenty. This tests the first and the last byte together, at eight places at once.
func indexOf(text, part string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	at := 0
	if len(part) > 1 {
		first, last := ones*uint64(part[0]), ones*uint64(part[len(part)-1])
		// Text in which the test keeps passing is left to strings.Index, which is linear at worst.
		for compared := 0; len(text)-at >= len(part)+7 && compared <= 4*at+64*len(part); at += 8 {
			differs := (wordAt(text, at) ^ first) | (wordAt(text, at+len(part)-1) ^ last)
			for zeros := (differs - ones) &^ differs & highs; zeros != 0; zeros &= zeros - 1 {
				if i := at + bits.TrailingZeros64(zeros)/8; text[i:i+len(part)] == part {
					return i
				}
				compared += len(part)
			}
		}
	}
	if i := strings.Index(text[at:], part); i >= 0 {
		return at + i
	}
	return -1
}

func wordAt(text string, at int) uint64 {
	b := text[at : at+8]
	return uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
}

func contains(text, part string) bool { return indexOf(text, part) >= 0 }
