package ivf

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// blockPlace says where a block keeps one bit of one component, a bit at a time.
func blockPlace(bits, component, bit int) (at, shift int) {
	run, i := component/16, component%16
	switch {
	case bits == 1:
		return component / 8, component % 8
	case bits%2 == 1 && bit == bits-1:
		return 8*(bits-1) + i%8, 2*run + i/8
	case bits <= 3:
		return i, 2*run + bit
	case bits == 4:
		return 8*run + i%8, 4*(i/8) + bit
	case bits == 5:
		return 16*(run/2) + i, 4*(run%2) + bit
	case bits == 8 || run < 3:
		return component, bit
	default:
		return 16*(bit/2) + i, 6 + bit%2
	}
}

func TestExtraBitsAreUnpackedFromBothLayouts(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for bits := 1; bits <= 8; bits++ {
		want := make([]byte, 3*blockSize)
		blocks, stream := make([]byte, len(want)*bits/8), make([]byte, len(want)*bits/8)
		for i := range want {
			want[i] = byte(random.IntN(1 << bits))
			for bit := range bits {
				at, shift := blockPlace(bits, i%blockSize, bit)
				blocks[i/blockSize*8*bits+at] |= want[i] >> bit & 1 << shift
				stream[(i*bits+bit)/8] |= want[i] >> bit & 1 << ((i*bits + bit) % 8)
			}
		}
		got := make([]byte, len(want))
		if unpackBlocks(got, blocks, bits); !slices.Equal(got, want) {
			t.Errorf("blocks of %d bits: got %v, want %v", bits, got, want)
		}
		clear(got)
		if unpackStream(got, stream, bits); !slices.Equal(got, want) {
			t.Errorf("a stream of %d bits: got %v, want %v", bits, got, want)
		}
	}
}
