package picture

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/lanceql/lanceql/internal/media/ffmpeg"
	"github.com/lanceql/lanceql/internal/media/header"
)

// builtIn are the types that need no ffmpeg, with its demuxer for the variants that the built-in decoders lack.
var builtIn = map[string]string{
	"image/jpeg": "jpeg_pipe", "image/png": "png_pipe", "image/apng": "png_pipe", "image/gif": "gif",
	"image/webp": "webp_pipe", "image/bmp": "bmp_pipe", "image/tiff": "tiff_pipe",
}

// demuxers are ffmpeg's for the other types. None of them opens anything that a value names. HEIF has none, because
// it is taken apart here.
var demuxers = map[string]string{
	"image/avif": "", "image/heic": "", "image/heif": "", "image/heic-sequence": "", "image/heif-sequence": "",
	"image/jxl": "jpegxl_pipe", "image/jp2": "j2k_pipe",

	"video/mp4": "mov", "video/quicktime": "mov", "video/3gpp": "mov", "video/3gpp2": "mov",
	"video/webm": "matroska", "video/matroska": "matroska", "video/ogg": "ogg", "video/x-msvideo": "avi",
	"video/mp2t": "mpegts", "video/mpeg": "mpeg", "video/x-flv": "flv", "video/x-ms-asf": "asf",
}

func (s Settings) program() ffmpeg.Program {
	return ffmpeg.Program{Path: s.FFmpeg, Timeout: s.FFmpegTimeout, MaxPixels: s.ThumbnailMaxPixels}
}

// accurateColour has the conversion to RGB round properly, and interpolate chroma.
const accurateColour = "flags=bicubic+accurate_rnd+full_chroma_int"

// decodeStill has ffmpeg decode a picture that has been read whole.
func (r *rendering) decodeStill(data []byte, demuxer string) error {
	job := ffmpeg.Job{Demuxer: demuxer, Stream: bytes.NewReader(data), Filter: "scale=" + accurateColour, InputOptions: []string{"-noautorotate"}}
	if r.header.Format == header.JPEGXL { // Its decoder turns the picture upright, whatever ffmpeg is told.
		r.header.Stored, r.header.Orientation, job.InputOptions = r.header.Displayed(), header.Orientation{}, nil
	}
	if demuxer != "gif" {
		// The value is one packet. Without this, ffmpeg has to find its end by parsing, which it cannot for every format.
		job.InputOptions = append(job.InputOptions, "-frame_size", strconv.Itoa(len(data)))
	}
	return r.drawFrame(job)
}

// decodeVideo draws the frame that a player shows at the Spec's time.
func (r *rendering) decodeVideo(original Original, demuxer string) error {
	job := ffmpeg.Job{
		Demuxer:  demuxer,
		Seekable: &ffmpeg.Seekable{Size: original.Size, Open: original.OpenRange, MaxReadBytes: r.settings.ThumbnailMaxInputBytes},
		Filter:   "scale=iw*sar:ih:" + accurateColour,
	}
	if r.header.Stored != (Size{}) {
		job.InputOptions = []string{"-noautorotate"} // The header's orientation is applied, as for the size that was reported.
	}
	if r.spec.At > 0 {
		// ffmpeg's own seek gives the first frame that starts at or after a time, so none during the last. Here it
		// decodes from the key frame before, the last frame is held, and fps picks the one that covers the time.
		job.InputOptions = append(job.InputOptions, "-copyts", "-start_at_zero")
		if from := r.spec.At - seekMargin(demuxer); from > 0 {
			job.InputOptions = append(job.InputOptions, "-noaccurate_seek", "-ss", fmt.Sprintf("%dus", from.Microseconds()))
		}
		job.Filter = fmt.Sprintf("settb=AVTB,tpad=stop=-1:stop_mode=clone,fps=1000:start_time=%f,settb=1,setpts=N,%s", r.spec.At.Seconds(), job.Filter)
	}
	r.header.Kind = header.Video
	return r.drawFrame(job)
}

// seekMargin is how much earlier than a frame to seek. In AVI ffmpeg rounds the time to a frame, and in a format with
// no index it can land after the key frame that is needed.
func seekMargin(demuxer string) time.Duration {
	switch demuxer {
	case "mov", "matroska":
		return 0
	case "avi":
		return time.Second
	}
	return 12 * time.Second
}

func (r *rendering) drawFrame(job ffmpeg.Job) error {
	job.Frames, job.Pixels = 1, r.header.Stored.Pixels()
	return r.settings.program().Decode(r.ctx, job, func(frames *ffmpeg.Frames) error {
		width, height, err := frames.Next()
		if err != nil {
			return err
		}
		size := Size{Width: width, Height: height}
		if r.header.Stored == (Size{}) {
			r.header.Stored, r.header.Orientation = size, header.Orientation{}
		}
		return r.draw(raster{size: size, decodeBytes: codecBytes + 4*int64(width), rows: func(emit func([]byte)) error {
			row := make([]byte, 4*width)
			for range height {
				if err := frames.ReadRow(row); err != nil {
					return err
				}
				emit(row)
			}
			return nil
		}})
	})
}
