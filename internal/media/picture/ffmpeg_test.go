package picture_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/testing/testmedia"
)

func withFFmpeg(t *testing.T) picture.Settings {
	t.Helper()
	settings := picture.DefaultSettings()
	settings.FFmpeg, settings.FFmpegTimeout = testmedia.FFmpeg(t), 5*time.Minute
	return settings
}

func renderError(t *testing.T, settings picture.Settings, o picture.Original, spec picture.Spec) error {
	t.Helper()
	_, err := picture.NewThumbnailer(settings).Render(t.Context(), o, spec)
	return err
}

func TestRarePictures(t *testing.T) {
	for name, data := range someFixtures(t, true) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			err := renderError(t, picture.DefaultSettings(), original("k", data), picture.Square(60))
			if errcode.Of(err) != errcode.Unsupported || !strings.Contains(err.Error(), "--ffmpeg PATH") {
				t.Errorf("without ffmpeg: %v", err)
			}
			got, _ := render(t, withFFmpeg(t), data, picture.Spec{Width: 60, Format: picture.PNG})
			checkQuarters(t, name, got, image.Pt(60, 40))
		})
	}
}

const h264 = "-c:v libx264 -preset ultrafast -pix_fmt yuv420p "

func TestFrames(t *testing.T) {
	folder := t.TempDir()
	// Frame n, of 30, has the grey level 8n.
	testmedia.Write(t, folder, "-f lavfi -i color=d=3:s=64x48:r=10,format=rgb24,geq=r=8*N:g=8*N:b=8*N -f lavfi -i anullsrc=d=3.5:r=8000",
		h264+"-g 8 -bf 2 end.mp4", h264+"-an -g 8 -movflags frag_keyframe+empty_moov fragments.mp4",
		"-an -c:v libvpx -g 8 plain.webm", h264+"-an -g 8 plain.mkv", "-an -q:v 2 plain.avi", h264+"-an -g 8 plain.ts")
	for name, data := range testmedia.Files(t, folder+"/*") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			frames := map[time.Duration]int{1270: 12}
			if name == "end.mp4" {
				frames = map[time.Duration]int{0: 0, 1200: 12, 1270: 12, 2950: 29, 3400: 29}
			}
			for at, frame := range frames {
				got, _ := render(t, withFFmpeg(t), data, picture.Spec{Width: 32, Format: picture.PNG, At: at * time.Millisecond})
				if grey := int(color.GrayModel.Convert(got.At(9, 9)).(color.Gray).Y); (grey+4)/8 != frame || got.Bounds().Size() != image.Pt(32, 24) {
					t.Errorf("at %d ms: %v of frame %d, want frame %d", at, got.Bounds(), (grey+4)/8, frame)
				}
			}
		})
	}
}

func TestFramesAreUprightAndTrueInShapeAndColour(t *testing.T) {
	folder := t.TempDir()
	source, _ := filepath.Abs("testdata/plain.png")
	testmedia.Write(t, folder, "-i", source, h264+"-vf transpose=cclock 90.mp4", h264+"-vf hflip,vflip 180.mp4", h264+"-vf transpose=clock 270.mp4",
		h264+"-vf scale=48:64,setsar=2 wide-pixels.mkv", h264+"-vf scale=out_color_matrix=bt709 -colorspace bt709 hd.mov")
	for name, data := range testmedia.Files(t, folder+"/*") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var degrees int
			if _, err := fmt.Sscanf(name, "%d.mp4", &degrees); err == nil {
				data = testmedia.Turned(data, degrees)
			}
			got, _ := render(t, withFFmpeg(t), data, picture.Spec{Format: picture.PNG})
			checkQuarters(t, name, got, image.Pt(96, 64))
		})
	}
}

type countingReader struct {
	io.ReadCloser
	count *atomic.Int64
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.count.Add(int64(n))
	return n, err
}

func TestAFrameTakesLittleOfALargeVideo(t *testing.T) {
	folder := t.TempDir()
	testmedia.Write(t, folder, "-f lavfi -i testsrc=d=1:s=160x120:r=10,noise=alls=60:allf=t", h264+"-qp 5 second.mp4")
	testmedia.Write(t, folder, "-stream_loop 199 -i second.mp4 -c copy large.mp4")
	data := testmedia.Files(t, folder+"/large.mp4")["large.mp4"]
	settings, spec := withFFmpeg(t), picture.Spec{Width: 32, At: 150500 * time.Millisecond}
	settings.ThumbnailMaxInputBytes = int64(len(data)) / 4

	var read, opens atomic.Int64
	var failure error
	video := original("k", data)
	video.OpenRange = func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		if opens.Add(1); failure != nil && offset > video.Size/2 && length > 64<<10 {
			return nil, failure
		}
		body, err := original("k", data).OpenRange(ctx, offset, length)
		return countingReader{body, &read}, err
	}
	if err := renderError(t, settings, video, spec); err != nil || read.Load() > video.Size/8 || opens.Load() > 20 {
		t.Errorf("read %d of %d bytes in %d parts: %v", read.Load(), video.Size, opens.Load(), err)
	}

	failure = errors.New("the store is down")
	if err := renderError(t, settings, video, spec); !errors.Is(err, failure) {
		t.Errorf("a failed read gave %v", err)
	}
	failure, settings.ThumbnailMaxInputBytes = nil, 50_000
	if err := renderError(t, settings, video, spec); errcode.Of(err) != errcode.LimitExceeded || !strings.Contains(err.Error(), "--thumbnail-max-input-bytes") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAPlaylistGetsNoFrame(t *testing.T) {
	settings, folder := withFFmpeg(t), t.TempDir()
	testmedia.Write(t, folder, "-f lavfi -i color=d=1:s=32x32", h264+"private.ts")
	private := filepath.Join(folder, "private.ts")
	for name, text := range map[string]string{
		"hls":    "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n" + private + "\n#EXT-X-ENDLIST\n",
		"concat": "ffconcat version 1.0\nfile " + private + "\n",
	} {
		// With a video's signature before it, the text does reach ffmpeg.
		for _, disguise := range []string{"", "\x00\x00\x00\x14ftypisom\x00\x00\x00\x00isom\n"} {
			err := renderError(t, settings, original("k", []byte(disguise+text)), picture.Square(16))
			if errcode.Of(err) != errcode.Unsupported || strings.Contains(err.Error(), "ffmpeg cannot") != (disguise != "") ||
				strings.Contains(err.Error(), "127.0.0.1") || strings.Contains(err.Error(), "0x") {
				t.Errorf("%s after %q: %v", name, disguise, err)
			}
		}
	}
}

// fakeFFmpeg is a shell script in ffmpeg's place.
func fakeFFmpeg(t *testing.T, script string) picture.Settings {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	settings := picture.DefaultSettings()
	settings.FFmpeg = filepath.Join(t.TempDir(), "ffmpeg")
	if err := os.WriteFile(settings.FFmpeg, []byte("#!/bin/sh\n"+script), 0o700); err != nil { //nolint:gosec // It has to run.
		t.Fatal(err)
	}
	return settings
}

func TestFFmpegIsConfined(t *testing.T) {
	t.Setenv("LANCEQL_TEST_SECRET", "leaked")
	settings := fakeFFmpeg(t, `read -r first
echo "[$LANCEQL_TEST_SECRET] data=$(ulimit -d) file=$(ulimit -f) $*" >&2`)
	err := renderError(t, settings, original("k", someFixtures(t, true)["alpha.jxl"]), picture.Square(16))
	for _, want := range []string{"[] data=524864 file=0", "-protocol_whitelist pipe -format_whitelist jpegxl_pipe -f jpegxl_pipe"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestFFmpegIsStoppedInTime(t *testing.T) {
	settings := fakeFFmpeg(t, "exec /bin/sleep 600")
	settings.FFmpegTimeout = 50 * time.Millisecond
	err := renderError(t, settings, original("k", someFixtures(t, true)["alpha.jxl"]), picture.Square(16))
	if errcode.Of(err) != errcode.LimitExceeded || !strings.Contains(err.Error(), "--ffmpeg-timeout") {
		t.Error(err)
	}
}

func TestCheckFFmpeg(t *testing.T) {
	missing := picture.DefaultSettings()
	missing.FFmpeg = filepath.Join(t.TempDir(), "absent")
	for _, settings := range []picture.Settings{missing, fakeFFmpeg(t, "echo something else")} {
		if err := settings.CheckFFmpeg(t.Context()); !strings.Contains(fmt.Sprint(err), "--ffmpeg "+settings.FFmpeg) {
			t.Errorf("%s: %v", settings.FFmpeg, err)
		}
	}
	if err := withFFmpeg(t).CheckFFmpeg(t.Context()); err != nil {
		t.Error(err)
	}
}
