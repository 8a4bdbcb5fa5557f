package icc

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"testing"
)

// linearGrey is a profile whose one tag is a curve of two samples.
var linearGrey = slices.Concat(
	make([]byte, 8), []byte("\x02\x10\x00\x00mntrGRAYXYZ "), make([]byte, 12), []byte("acsp"), make([]byte, 28),
	[]byte("\x00\x00\xf6\xd6\x00\x01\x00\x00\x00\x00\xd3\x2d"), make([]byte, 48),
	[]byte("\x00\x00\x00\x01kTRC\x00\x00\x00\x90\x00\x00\x00\x10curv\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\xff\xff"),
)

func TestNoSizeInAProfileIsTrusted(t *testing.T) {
	pixel := []byte{128, 128, 128, 7}
	if ToSRGB(linearGrey, RGBA)(pixel); !bytes.Equal(pixel, []byte{188, 188, 188, 7}) {
		t.Fatalf("half of the light is %v", pixel)
	}
	for at := 0; at < len(linearGrey); at += 4 {
		damaged := bytes.Clone(linearGrey)
		binary.BigEndian.PutUint32(damaged[at:], math.MaxUint32>>6)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		ToSRGB(damaged, RGBA)
		runtime.ReadMemStats(&after)
		if allocated := int64(after.TotalAlloc - before.TotalAlloc); allocated > TransformBytes(damaged) {
			t.Errorf("a large number at byte %d took %d bytes", at, allocated)
		}
	}
}

func TestInksWithAProfileOfAnotherSpace(t *testing.T) {
	pixel := []byte{255, 0, 0, 51}
	if ToSRGB(linearGrey, CMYK)(pixel); !bytes.Equal(pixel, []byte{0, 204, 204, 255}) {
		t.Errorf("got %v", pixel)
	}
}

func TestFromPrimaries(t *testing.T) {
	const sRGB, unspecified, displayP3 = 1, 2, 12
	if FromPrimaries(sRGB) != nil || FromPrimaries(unspecified) != nil {
		t.Error("sRGB is converted")
	}
	pixel := []byte{200, 60, 50, 255}
	if FromPrimaries(displayP3)(pixel); pixel[0] < 215 || pixel[1] > 50 || pixel[2] > 45 {
		t.Errorf("a red of Display P3 is %v", pixel)
	}
}
