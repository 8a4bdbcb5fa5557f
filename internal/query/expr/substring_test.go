package expr

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestIndexOfAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(letters string, most int) string {
		text := make([]byte, random.IntN(most))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	for range 20_000 {
		letters := "ab\x00\x01\x80\xff`"[:1+random.IntN(7)]
		text, part := draw(letters, 600), draw(letters, 14)
		if got, want := indexOf(text, part), strings.Index(text, part); got != want {
			t.Fatalf("%q is at %d in %q, not at %d", part, want, text, got)
		}
		if lasts := text[min(len(part), len(text)):]; part != "" {
			portable, fast := skipToPairPortable(text, lasts, 'a', part[0]), skipToPair(text, lasts, 'a', part[0])
			if portable != fast && min(portable, fast) <= len(lasts)-pairBlock {
				t.Fatalf("%q, %q: the kernels stop at %d and %d", text, part, portable, fast)
			}
		}
	}
}
