package encoding

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/fault"
)

// drawFrame compresses runs of noise, zeros and text, so that the frame mixes every kind of block.
func drawFrame(t testing.TB, random *rand.Rand) (frame, plain []byte) {
	var compressed bytes.Buffer
	writer, err := zstd.NewWriter(&compressed, zstd.WithEncoderCRC(random.IntN(4) == 0), zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		t.Fatal(err)
	}
	for range 1 + random.IntN(4) {
		run := make([]byte, []int{1 + random.IntN(300), maxBlockSize, 1 + random.IntN(3*maxBlockSize)}[random.IntN(3)])
		switch random.IntN(4) {
		case 0:
		case 1:
			fill(run, []byte("some words that repeat, "))
		default:
			_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32()), byte(len(plain))}).Read(run)
		}
		_, _ = writer.Write(run)
		if plain = append(plain, run...); random.IntN(2) == 0 {
			_ = writer.Flush() // which ends a block early
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return compressed.Bytes(), plain
}

// readPart reads as a blob's stream does, from a listed block if there is one.
func readPart(data []byte, size, start, end int64) (part []byte, skipped bool, err error) {
	frame := Frame{0, int64(len(data)), size}
	blocks, err := frame.Blocks(&memorySource{data: data})
	if err != nil {
		return nil, false, err
	}
	reader := NewFrameReader(&memorySource{data: data}, frame, end, &builder.Budget{Limit: 16 << 20})
	defer reader.Close()
	block, skipped := BlockAt(blocks, start)
	if skipped {
		err = reader.StartAt(block, start)
	} else {
		err = reader.Start(start)
	}
	if part = make([]byte, end-start); err == nil {
		_, err = io.ReadFull(reader, part)
	}
	return part, skipped && block.Start > 0, err
}

func TestAnyPartOfAFrame(t *testing.T) {
	skips := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		frame, plain := drawFrame(t, random)
		size := int64(len(plain))
		for _, end := range []int64{size, random.Int64N(size + 1), random.Int64N(size + 1)} {
			start := random.Int64N(end + 1)
			part, skipped, err := readPart(frame, size, start, end)
			if err != nil || !bytes.Equal(part, plain[start:end]) {
				t.Fatalf("seed %d: bytes %d to %d of %d are wrong: %v", seed, start, end, size, err)
			}
			if skipped {
				skips++
			}
		}
		for _, stated := range []int64{size - 1, size + 1} {
			if _, _, err := readPart(frame, stated, 0, stated); stated > 0 && !errors.Is(err, fault.ErrCorrupt) {
				t.Fatalf("seed %d: %d bytes that are stated as %d gave %v", seed, size, stated, err)
			}
		}
	}
	if skips < 30 {
		t.Errorf("only %d reads skipped a block", skips)
	}
}

// FuzzFrame reads any bytes as a frame.
func FuzzFrame(f *testing.F) {
	for seed := range uint64(200) {
		if frame, plain := drawFrame(f, rand.New(rand.NewPCG(seed, 1))); len(frame) < 1000 {
			f.Add(frame, uint32(len(plain)), uint32(len(plain)/2), uint16(len(plain)))
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte, size, start uint32, length uint16) {
		size %= 1 << 20
		start = min(start, size)
		_, _, err := readPart(frame, int64(size), int64(start), int64(min(start+uint32(length), size)))
		if err != nil && !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrTooLarge) {
			t.Fatal(err)
		}
	})
}
