package media_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lanceql/lanceql/internal/media"
	"github.com/lanceql/lanceql/internal/testing/testmedia"
)

// counted is a value that counts the reads beyond its head.
type counted struct {
	data         []byte
	reads, bytes int
}

func (c *counted) ReadAt(p []byte, offset int64) (int, error) {
	c.reads, c.bytes = c.reads+1, c.bytes+len(p)
	return bytes.NewReader(c.data).ReadAt(p, offset)
}

func headOf(data []byte) []byte { return data[:min(len(data), media.HeadBytes)] }

func describe(t testing.TB, data []byte) (media.Facts, *counted) {
	t.Helper()
	value := &counted{data: data}
	facts, err := media.Describe(headOf(data), int64(len(data)), value)
	if err != nil {
		t.Fatal(err)
	}
	return facts, value
}

const (
	h264       = "-c:v libx264 -preset ultrafast "
	fragmented = "-g 10 -movflags frag_keyframe+empty_moov"
)

// recordings are written from 20.3 seconds of a test card (input 0) and of noise (input 1).
var recordings = []struct {
	name, options, mimeType string
	// reads and kilobytes bound what is read beyond the head.
	reads, kilobytes int
}{
	{"end.mp4", h264, "video/mp4", 2, 8},
	{"start.mp4", h264 + "-movflags faststart", "video/mp4", 2, 8},
	{"reordered.mp4", h264 + "-bf 2 -an", "video/mp4", 1, 4},
	{"sound-first.mp4", h264 + "-map 1 -map 0", "video/mp4", 2, 8},
	{"wide-pixels.mp4", h264 + "-an -vf setsar=4/3", "video/mp4", 1, 4},
	{"indexed-fragments.mp4", h264 + fragmented, "video/mp4", 4, 16},
	{"bare-fragments.mp4", h264 + fragmented + "+skip_trailer", "video/mp4", 3, 72},
	{"late-fragments.mp4", h264 + "-an -g 10 -movflags frag_keyframe", "video/mp4", 5, 20},
	{"sound.mp4", "-vn", "audio/mp4", 1, 4},
	{"sound.m4a", "-vn -c:a alac", "audio/mp4", 1, 4},
	{"plain.mov", h264, "video/quicktime", 2, 8},
	{"plain.webm", "-c:v libvpx -deadline realtime -cpu-used 8 -c:a libopus -compression_level 0", "video/webm", 0, 0},
	{"sound.webm", "-vn -c:a libvorbis", "audio/webm", 1, 4},
	{"sound-first.mkv", h264 + "-map 1 -map 0 -c:a libvorbis", "video/matroska", 1, 4},
	{"wide-pixels.mkv", h264 + "-an -vf setsar=4/3", "video/matroska", 0, 0},
	{"sound.mka", "-vn -c:a flac", "audio/matroska", 0, 0},
	{"live.mkv", h264 + "-an -live 1", "video/matroska", 0, 0},
	{"plain.avi", "-an -c:v mjpeg", "video/x-msvideo", 1, 4},
	{"plain.wav", "", "audio/wav", 0, 0},
	{"deep.wav", "-c:a pcm_s24le -ac 6", "audio/wav", 0, 0},
	{"long.wav", "-rf64 always", "audio/wav", 0, 0},
	{"compressed.wav", "-c:a adpcm_ima_wav", "audio/wav", 0, 0},
	{"plain.aiff", "-vn", "audio/aiff", 0, 0},
	{"plain.flac", "-vn", "audio/flac", 0, 0},
	{"vorbis.ogg", "-vn -c:a libvorbis", "audio/ogg", 3, 16},
	{"plain.opus", "-compression_level 0", "audio/ogg", 2, 140},
	{"flac.oga", "-c:a flac", "audio/ogg", 2, 140},
	{"theora.ogv", "-an -c:v libtheora", "video/ogg", 3, 140},
	{"constant.mp3", "-vn", "audio/mpeg", 0, 0},
	{"variable.mp3", "-vn -q:a 4 -ac 2 -ar 44100", "audio/mpeg", 0, 0},
	{"no-summary.mp3", "-vn -b:a 160k -write_xing 0", "audio/mpeg", 3, 24},
}

// probe gives the size that ffprobe's figures imply for display, and its duration.
func probe(path string) (size media.Size, seconds float64, err error) {
	output, err := exec.Command("ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_format", "-select_streams", "V", path).Output() //nolint:gosec,noctx // A file of the test's.
	if err != nil {
		return size, 0, err
	}
	var report struct {
		Format struct {
			Duration float64 `json:",string"`
		}
		Streams []struct {
			Width, Height int
			Aspect        string                   `json:"sample_aspect_ratio"`
			SideData      []struct{ Rotation int } `json:"side_data_list"`
		}
	}
	err = json.Unmarshal(output, &report)
	for _, stream := range report.Streams {
		across, down := 1, 1
		_, _ = fmt.Sscanf(stream.Aspect, "%d:%d", &across, &down)
		size = media.Size{Width: stream.Width * across / down, Height: stream.Height}
		if len(stream.SideData) > 0 && stream.SideData[0].Rotation%180 != 0 {
			size.Width, size.Height = size.Height, size.Width
		}
	}
	return size, report.Format.Duration, err
}

func id3(bodyBytes int) []byte {
	return append([]byte{'I', 'D', '3', 4, 0, 0, byte(bodyBytes >> 21 & 127), byte(bodyBytes >> 14 & 127), byte(bodyBytes >> 7 & 127), byte(bodyBytes & 127)}, make([]byte, bodyBytes)...)
}

func TestRecordings(t *testing.T) {
	folder := t.TempDir()
	arguments := []string{"-f lavfi -i testsrc=d=20.3:s=96x54:r=10 -f lavfi -i anoisesrc=d=20.3:r=16000:seed=1"}
	for _, r := range recordings {
		arguments = append(arguments, r.options, r.name)
	}
	testmedia.Write(t, folder, append(arguments, "-vn -q:a 0 -ar 48000 -ac 2 -af volume='mod(t,2)/2':eval=frame -write_xing 0 unsummarised.mp3")...)
	files := testmedia.Files(t, folder+"/*")

	t.Run("equal ffprobe's", func(t *testing.T) {
		var probes sync.WaitGroup
		for _, r := range recordings {
			facts, value := describe(t, files[r.name])
			if facts.Type.Name != r.mimeType || value.reads > r.reads || value.bytes > r.kilobytes<<10 {
				t.Errorf("%s is %s, after %d reads of %d bytes", r.name, facts.Type.Name, value.reads, value.bytes)
			}
			probes.Go(func() {
				if size, seconds, err := probe(filepath.Join(folder, r.name)); err != nil || facts.Size != size || math.Abs(facts.Duration-seconds) > 0.001 {
					t.Errorf("%s has %v and %v s, and ffprobe says %v and %v s: %v", r.name, facts.Size, facts.Duration, size, seconds, err)
				}
			})
		}
		probes.Wait()
	})

	t.Run("do not depend on the way of asking", func(t *testing.T) {
		for name, data := range files {
			want, value := describe(t, data)
			total := int64(len(data))
			if got, err := media.Describe(data, total, nil); got != want {
				t.Errorf("%s from all its bytes: %v, %v", name, got, err)
			}
			if got, err := media.Identify(headOf(data), total, value); got != want.Type {
				t.Errorf("%s is identified as %v: %v", name, got, err)
			}
			if got, err := media.Describe(headOf(data), total, nil); got != want && !errors.Is(err, media.ErrNeedMore) {
				t.Errorf("%s from its head: %v, %v", name, got, err)
			}
		}
	})

	t.Run("turned", func(t *testing.T) {
		for _, degrees := range []int{90, 180, 270} {
			if facts, _ := describe(t, testmedia.Turned(files["end.mp4"], degrees)); (facts.Size.Width == 54) != (degrees != 180) || facts.Size.Pixels() != 96*54 {
				t.Errorf("by %d°: %v", degrees, facts.Size)
			}
		}
	})

	t.Run("after large tags", func(t *testing.T) {
		for _, name := range []string{"variable.mp3", "no-summary.mp3", "plain.flac"} {
			want, plain := describe(t, files[name])
			if got, value := describe(t, slices.Concat(id3(3<<20), id3(9000), files[name])); got != want || value.reads > plain.reads+3 {
				t.Errorf("%s: %v after %d reads, want %v", name, got, value.reads, want)
			}
		}
	})

	t.Run("unknown rather than wrong", func(t *testing.T) {
		testmedia.Write(t, folder, "-i vorbis.ogg -c copy -serial_offset 7 -fflags +bitexact other.ogg -c copy -output_ts_offset 3600 joined-late.ogg")
		more := testmedia.Files(t, folder+"/*.ogg")
		for name, data := range map[string][]byte{
			"a varying bitrate with no summary": files["unsummarised.mp3"],
			"a summary of only the first half":  slices.Concat(files["variable.mp3"], files["unsummarised.mp3"]),
			"two Ogg files joined":              slices.Concat(more["vorbis.ogg"], more["other.ogg"]),
			"a broadcast joined late":           more["joined-late.ogg"],
			"no moov":                           files["end.mp4"][:len(files["end.mp4"])-100],
			"half a fragment":                   files["bare-fragments.mp4"][:len(files["bare-fragments.mp4"])-100],
		} {
			if facts, _ := describe(t, data); facts.Duration != 0 {
				t.Errorf("%s lasts %v s", name, facts.Duration)
			}
		}
	})

	t.Run("cut short", func(t *testing.T) {
		for name, data := range files {
			want, _ := describe(t, data)
			for cut := 16; cut < len(data); cut += 1 + cut/500*cut/8 {
				got, _ := describe(t, data[:cut])
				if got.Size != (media.Size{}) && got.Size != want.Size || want.Duration > 0 && got.Duration > want.Duration+0.1 ||
					want.Type.IsVideo() && strings.HasPrefix(got.Type.Name, "audio/") {
					t.Errorf("%s cut to %d bytes: %v, and whole it is %v", name, cut, got, want)
					break
				}
			}
		}
	})

	t.Run("damaged", func(t *testing.T) {
		random := rand.New(rand.NewPCG(3, 4))
		for _, r := range recordings {
			data := files[r.name]
			for range 300 {
				at := random.IntN(min(len(data), 1500) - 4)
				if random.IntN(2) == 0 {
					at = len(data) - 4 - random.IntN(min(len(data)-4, 6000))
				}
				saved := binary.BigEndian.Uint32(data[at:])
				binary.BigEndian.PutUint32(data[at:], []uint32{0, 1, math.MaxUint32, math.MaxInt32, random.Uint32()}[random.IntN(5)])
				checkBounds(t, data)
				binary.BigEndian.PutUint32(data[at:], saved)
			}
		}
	})
}

func checkBounds(t *testing.T, data []byte) {
	t.Helper()
	facts, value := describe(t, data)
	if value.reads > 256 || value.bytes > 2<<20+4<<10 || !(facts.Duration >= 0) || (facts.Size.Width > 0) != (facts.Size.Height > 0) {
		t.Fatalf("%v after %d reads of %d bytes", facts, value.reads, value.bytes)
	}
}

func box(kind string, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), []byte(kind), body)
}

func TestReadsAreBounded(t *testing.T) {
	data := slices.Concat(box("ftyp", []byte("isom\x00\x00\x00\x00isom")), bytes.Repeat(box("free", make([]byte, 5000)), 1000))
	if facts, value := describe(t, data); value.reads != 32 || facts != (media.Facts{Type: facts.Type}) {
		t.Errorf("%v after %d reads", facts, value.reads)
	}
}

var displayed = media.Size{Width: 96, Height: 64}

func pictures(t testing.TB) map[string][]byte {
	files := testmedia.Files(t, "picture/testdata/*.*")
	for name := range files {
		if strings.HasSuffix(name, ".py") || strings.HasSuffix(name, ".sh") {
			delete(files, name)
		}
	}
	return files
}

func TestPicturesHaveTheirDisplayedSizeFromAnyHead(t *testing.T) {
	for name, data := range pictures(t) {
		total, want := int64(len(data)), displayed
		if strings.HasPrefix(name, "tiles") {
			want = media.Size{Width: 192, Height: 128}
		}
		for cut := 16; cut <= min(len(data), 1000); cut++ {
			if got, err := media.Describe(data[:cut], total, bytes.NewReader(data)); got.Size != want {
				t.Fatalf("%s, head of %d and a reader: %v, %v", name, cut, got, err)
			}
			got, err := media.Describe(data[:cut], total, nil)
			if got.Size != want && (cut == len(data) || !errors.Is(err, media.ErrNeedMore)) {
				t.Fatalf("%s, head of %d alone: %v, %v", name, cut, got, err)
			}
		}
	}
}

func TestEachWayThatJPEGXLStatesItsSize(t *testing.T) {
	folder, inputs, outputs := t.TempDir(), "", ""
	for i, size := range []string{"8x8", "256x192", "40x24", "1x1", "300x200", "601x7", "3x9000"} {
		inputs += " -f lavfi -i testsrc=d=0.04:s=" + size
		outputs += fmt.Sprintf(" -map %d -effort 1 %s.jxl", i, size)
	}
	testmedia.Write(t, folder, inputs, outputs)
	for name, data := range testmedia.Files(t, folder+"/*") {
		if facts, _ := describe(t, data); fmt.Sprintf("%dx%d.jxl", facts.Size.Width, facts.Size.Height) != name {
			t.Errorf("%s: %v", name, facts)
		}
	}
}

type failingReader struct{ err error }

func (f failingReader) ReadAt([]byte, int64) (int, error) { return 0, f.err }

func TestLargeMetadataIsSkipped(t *testing.T) {
	turned := pictures(t)["turned-6.jpg"]
	profile := append([]byte{0xFF, 0xE2, 0xFF, 0xFF}, make([]byte, 0xFFFD)...)
	data := slices.Concat(turned[:2], bytes.Repeat(profile, 8), turned[2:])
	if facts, value := describe(t, data); facts.Size != displayed || value.bytes > len(data)/10 {
		t.Errorf("got %v after reading %d of %d bytes", facts, value.bytes, len(data))
	}
	failure := errors.New("the store is down")
	if _, err := media.Describe(headOf(data), int64(len(data)), failingReader{failure}); !errors.Is(err, failure) {
		t.Errorf("a failed read gave %v", err)
	}
}

func TestOtherContentHasOnlyAType(t *testing.T) {
	for _, text := range []string{
		"", "BM", "BMW makes cars and motorcycles", "<svg width='1' height='1'/>", "RIFF\x00\x00\x00\x00WAVEfmt ",
		"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01", "GIF89a is a format for pictures", "fLaC is how a FLAC file starts, they say", "The free market",
	} {
		if facts, _ := describe(t, []byte(text)); facts != (media.Facts{Type: facts.Type}) {
			t.Errorf("%q: %v", text, facts)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	for _, data := range pictures(f) {
		f.Add(data)
	}
	for _, data := range testmedia.Files(f, "testdata/seeds/*") {
		f.Add(data)
	}
	f.Fuzz(checkBounds)
}

func BenchmarkDescribe(b *testing.B) {
	data := pictures(b)["turned-6.jpg"]
	for b.Loop() {
		if _, err := media.Describe(data, int64(len(data)), nil); err != nil {
			b.Fatal(err)
		}
	}
}
