package encoding

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/schema"
)

func TestShortValuesAreDecodedTogetherAsTheyAreAlone(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	const trials, unknownCode = 400, 254
	table := &symbolTable{enabled: true}
	for code := range unknownCode {
		table.symbols[code], table.lengths[code] = random.Uint64(), uint8(1+random.IntN(8))
	}
	for range trials {
		count, longest := random.IntN(700), []int{1, 4, 40}[random.IntN(3)]
		block := make([]byte, 4*(count+1))
		for i := range count + 1 {
			binary.LittleEndian.PutUint32(block[4*i:], uint32(len(block)))
			for range random.IntN(longest + 1) {
				if block = append(block, byte(random.IntN(unknownCode))); random.IntN(9) == 0 {
					block = append(block, escapeCode, byte(random.IntN(256)))
				}
			}
		}
		if random.IntN(2) == 0 { // in an offset or a code
			block[random.IntN(len(block))] = []byte{unknownCode, escapeCode, 0}[random.IntN(3)]
		}
		codec, field := fsst{table, variable{width: 4}}, schema.Primitive("value", "binary")
		together, alone := builder.New(field, &builder.Budget{Limit: 1 << 30}), builder.New(field, &builder.Budget{Limit: 1 << 30})
		err := codec.Append(together, Block{[][]byte{block}, count}, builder.AddSpan(nil, 0, int64(count)))
		var want error
		for i := int64(0); i < int64(count) && want == nil; i++ {
			want = codec.Append(alone, Block{[][]byte{block}, count}, builder.AddSpan(nil, i, i+1))
		}
		switch {
		case (err == nil) != (want == nil):
			t.Fatalf("got %v together, and %v alone", err, want)
		case err != nil:
			refused++
		case together.Len != count || !bytes.Equal(together.Data, alone.Data) || !slices.Equal(together.Ends, alone.Ends):
			t.Fatalf("%d values of up to %d codes differ", count, longest)
		}
	}
	if refused == 0 || refused > trials/2 {
		t.Errorf("%d of %d blocks were refused", refused, trials)
	}
}
