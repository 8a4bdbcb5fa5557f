package picture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/media"
)

// Settings bound the time and memory that thumbnails take.
type Settings struct {
	ThumbnailCacheBytes    int64 `default:"64MiB" type:"bytes" help:"Bytes of thumbnails kept in memory."`
	ThumbnailMaxPixels     int64 `default:"64000000" help:"Largest picture, in pixels, that is decoded for a thumbnail."`
	ThumbnailMaxInputBytes int64 `default:"64MiB" type:"bytes" help:"Largest picture, in bytes, that is read for a thumbnail, and the most that is read of a video."`
	ThumbnailDecodes       int   `default:"4" help:"Pictures decoded at once, by the server or by ffmpeg. Further requests wait."`

	FFmpeg        string        `name:"ffmpeg" placeholder:"PATH" help:"The ffmpeg program, for a video's frames and for AVIF, HEIC and JPEG XL."`
	FFmpegTimeout time.Duration `name:"ffmpeg-timeout" default:"20s" help:"Longest that ffmpeg may take over one picture or frame."`
}

// DefaultSettings are the flags' defaults.
func DefaultSettings() Settings {
	return Settings{
		ThumbnailCacheBytes: 64 << 20, ThumbnailMaxPixels: 64_000_000, ThumbnailMaxInputBytes: 64 << 20, ThumbnailDecodes: 4,
		FFmpegTimeout: 20 * time.Second,
	}
}

// Validate names the first flag that is out of range.
func (s Settings) Validate() error {
	switch {
	case s.ThumbnailCacheBytes < 0:
		return errors.New("--thumbnail-cache-bytes must not be negative")
	case s.ThumbnailMaxPixels < 1:
		return errors.New("--thumbnail-max-pixels must be at least 1")
	case s.ThumbnailMaxInputBytes < 1 || s.ThumbnailMaxInputBytes > 1<<40:
		return errors.New("--thumbnail-max-input-bytes must be from 1 to 2^40")
	case s.ThumbnailDecodes < 1 || s.ThumbnailDecodes > 1024:
		return errors.New("--thumbnail-decodes must be from 1 to 1024")
	case s.FFmpegTimeout <= 0:
		return errors.New("--ffmpeg-timeout must be more than 0")
	}
	return nil
}

// CheckFFmpeg runs the program that --ffmpeg names, if it names one.
func (s Settings) CheckFFmpeg(ctx context.Context) error {
	if s.FFmpeg == "" {
		return nil
	}
	if err := s.program().Check(ctx); err != nil {
		return fmt.Errorf("--ffmpeg %s is not a working ffmpeg: %w", s.FFmpeg, err)
	}
	return nil
}

// CanRender reports whether content of a type has a picture to show. The error is for one that would with ffmpeg.
func (s Settings) CanRender(kind media.Type) (bool, error) {
	if _, ok := builtIn[kind.Name]; ok {
		return true, nil
	}
	_, ok := demuxers[kind.Name]
	if ok && s.FFmpeg == "" {
		return false, errcode.New(errcode.Unsupported, "an image of %s takes ffmpeg: start the server with --ffmpeg PATH", kind.Name)
	}
	return ok, nil
}
