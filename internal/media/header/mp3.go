package header

// taggedHeader reads MP3 and FLAC, which may follow ID3v2 tags: `"ID3" version:2 flags:1 length:4×7b`, the body, and a
// footer of 10 bytes by flag 0x10.
func taggedHeader(s *Source) Header {
	var at int64
	for s.has(at, "ID3") {
		f := s.fields(at+3, 7)
		version, flags, length := f.big(1), f.skip(1).big(1), f.big(4)
		if version > 4 || length&0x80808080 != 0 || f.short {
			return Header{}
		}
		at += 10 + 10*(flags>>4&1) + (length>>3&0xFE00000 | length>>2&0x1FC000 | length>>1&0x3F80 | length&0x7F)
	}
	if s.has(at, "fLaC") {
		// STREAMINFO comes first: `kind:1 length:3 block_sizes:4 frame_sizes:6 rate:20b channels:3b bits:5b samples:36b`.
		packed := uint64(s.fields(at+18, 8).big(8))
		return Header{Format: FLAC, Kind: Audio, duration: lasting(int64(packed&(1<<36-1)), int64(packed>>44))}
	}
	if at > 0 && parseFrame(s.Bytes(at, 4)).length == 0 {
		at += findFrames(s.upTo(at, windowBytes)) // Some taggers pad beyond the length that they state.
	}
	first := parseFrame(s.Bytes(at, 4))
	if first.length == 0 || !first.sameStream(parseFrame(s.Bytes(at+first.length, 4))) {
		return Header{}
	}
	return Header{Format: MP3, Kind: Audio, duration: func() float64 { return mp3Duration(s, at, first) }}
}

// frame is the header of a frame of MPEG audio. Its length is 0 if it is not one.
//
//	sync:11b version:2b layer:2b no_crc:1b bitrate:4b rate:2b padded:1b private:1b mode:2b more:6b
type frame struct {
	length, samples, rate, bitrate int64
	// sideBytes lie between the header and where an encoder puts its summary.
	sideBytes int64
}

// kilobits is by bitrate index: MPEG-1 layers II and III, and then MPEG-2 for both.
var kilobits = [3][16]int64{
	{0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
	{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
	{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
}

func parseFrame(b []byte) frame {
	const mpeg1, reservedVersion, layer2, layer3, mono = 3, 1, 2, 1, 3
	if len(b) < 4 || b[0] != 0xFF || b[1] < 0xE0 {
		return frame{}
	}
	version, layer, rateIndex := b[1]>>3&3, b[1]>>1&3, b[2]>>2&3
	if version == reservedVersion || rateIndex == 3 || layer != layer2 && layer != layer3 {
		return frame{}
	}
	f := frame{samples: 1152, rate: [...]int64{44100, 48000, 32000}[rateIndex] / [...]int64{4, 1, 2, 1}[version]}
	table, sideBytes := kilobits[layer&1], [2]int64{32, 17}
	if version != mpeg1 {
		table, sideBytes = kilobits[2], [2]int64{17, 9}
		if layer == layer3 {
			f.samples = 576
		}
	}
	if f.bitrate = 1000 * table[b[2]>>4]; f.bitrate == 0 {
		return frame{}
	}
	f.length, f.sideBytes = f.samples/8*f.bitrate/f.rate+int64(b[2]>>1&1), sideBytes[b[3]>>6/mono]
	return f
}

func (f frame) sameStream(other frame) bool {
	return f.rate == other.rate && f.samples == other.samples
}

// findFrames gives the offset of the first frame that another follows, or 0.
func findFrames(data []byte) int64 {
	for i := range int64(len(data)) {
		if f := parseFrame(data[i:]); f.length > 0 && f.sameStream(parseFrame(data[min(i+f.length, int64(len(data))):])) {
			return i
		}
	}
	return 0
}

// mp3Duration prefers the encoder's summary, which takes the place of the first frame's sound.
//
//	"Xing"|"Info" flags:u32be [frames:u32be] [bytes:u32be]      by flags 1 and 2
//	"VBRI" version:2 delay:2 quality:2 bytes:u32be frames:u32be
func mp3Duration(s *Source, start int64, first frame) float64 {
	var frames, length int64
	if f := s.fields(start+4+first.sideBytes, 16); startsWith(f.take(4), "Xing", "Info") {
		flags := f.big(4)
		frames, length = f.big(4*int(flags&1)), f.big(2*int(flags&2))
	} else if f := s.fields(start+36, 18); startsWith(f.take(4), "VBRI") {
		length, frames = f.skip(6).big(4), f.big(4)
	}
	// A summary is stale if the file was since cut short or joined to another.
	if actual := s.total - start; frames > 0 && (length == 0 || max(actual-length, length-actual) <= length/16+1024) {
		return float64(frames*first.samples) / float64(first.rate)
	}
	return unsummarisedDuration(s, start, first)
}

// unsummarisedDuration counts the frames of a short file. That of a long one follows from its size if its bitrate is the
// same at the start, in the middle and at the end. Otherwise nothing short of reading it all would tell.
func unsummarisedDuration(s *Source, start int64, first frame) float64 {
	const shortBytes, sampleBytes, id3v1Bytes = 256 << 10, 8 << 10, 128
	end := s.total
	if end-start <= shortBytes {
		data := s.upTo(start, shortBytes)
		frames, walked, _ := walkFrames(data, first)
		if walked < int64(len(data))/2 {
			return 0
		}
		return float64(frames*first.samples) / float64(first.rate)
	}
	for _, at := range []int64{start, (start + end) / 2, end - sampleBytes} {
		data := s.Bytes(at, sampleBytes)
		if frames, _, constant := walkFrames(data[findFrames(data):], first); frames < 2 || !constant {
			return 0
		}
	}
	if s.has(end-id3v1Bytes, "TAG") {
		end -= id3v1Bytes
	}
	return float64(8*(end-start)) / float64(first.bitrate)
}

func walkFrames(data []byte, first frame) (frames, walked int64, constant bool) {
	for constant = true; ; frames++ {
		f := parseFrame(data[walked:])
		if !f.sameStream(first) || walked+f.length > int64(len(data)) {
			return frames, walked, constant
		}
		walked, constant = walked+f.length, constant && f.bitrate == first.bitrate
	}
}
