// Package ffmpeg has the ffmpeg program decode one untrusted value. The program is told the format, so it never takes
// a value for a playlist or a script. It may open no file, has an empty environment, and is bounded in time and memory.
package ffmpeg

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
)

// Program is an ffmpeg and the bounds that it runs within.
type Program struct {
	Path    string
	Timeout time.Duration
	// MaxPixels bounds a frame.
	MaxPixels int64
}

// Check makes sure that the program runs and is ffmpeg.
func (p Program) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	out, err := p.command(ctx, "-version").Output()
	if err == nil && !strings.HasPrefix(string(out), "ffmpeg version") {
		err = errors.New("its -version is not ffmpeg's")
	}
	return err
}

func (p Program) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Env, cmd.WaitDelay = []string{}, time.Second
	return cmd
}

// Job is one value to decode.
type Job struct {
	// Demuxer is ffmpeg's name for the value's format.
	Demuxer string
	// Stream is the value, for a format that is read from start to end. Otherwise it is Seekable.
	Stream   io.Reader
	Seekable *Seekable
	// InputOptions and Filter come from the caller's code, never from the value. Filter gives one frame a second.
	InputOptions []string
	Filter       string
	Frames       int
	// Pixels is the size of a frame, or 0 if that is not known. It sets the bound on memory.
	Pixels int64
}

// memoryBytes allows for the 16 frames that a decoder may refer to, at 10 bits, and for the copies on the way out.
func (p Program) memoryBytes(job Job) uint64 {
	const baseBytes, bytesPerPixel, assumedPixels, most = 512 << 20, 96, 4096 * 2304, 4 << 30
	return uint64(min(baseBytes+bytesPerPixel*min(cmp.Or(job.Pixels, assumedPixels), p.MaxPixels, most), most))
}

func (p Program) arguments(job Job, url, protocols string) []string {
	return slices.Concat(
		[]string{"-nostdin", "-v", "error", "-filter_threads", "1", "-max_alloc", strconv.FormatUint(p.memoryBytes(job)/2, 10)},
		[]string{"-threads", "1", "-max_pixels", strconv.FormatInt(min(p.MaxPixels, 1<<31-1), 10)},
		[]string{"-protocol_whitelist", protocols, "-format_whitelist", job.Demuxer, "-f", job.Demuxer},
		job.InputOptions,
		[]string{"-i", url, "-map", "0:V:0", "-vf", job.Filter, "-frames:v", strconv.Itoa(job.Frames)},
		[]string{"-r", "1", "-threads", "1", "-pix_fmt", "rgba", "-c:v", "pam", "-f", "image2pipe", "pipe:1"},
	)
}

// Decode runs the program while use reads its frames. The error is use's own, the context's, the value's, or coded.
func (p Program) Decode(ctx context.Context, job Job, use func(*Frames) error) error {
	ctx, stop := context.WithTimeoutCause(ctx, p.Timeout,
		errcode.New(errcode.LimitExceeded, "ffmpeg did not decode this value within %s (--ffmpeg-timeout)", p.Timeout).With("limit", "ffmpeg-timeout"))
	defer stop()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The program gets no input until its limits are in place.
	limited := make(chan struct{})
	url, protocols := "pipe:0", "pipe"
	if job.Seekable != nil {
		server, err := job.Seekable.serve(ctx, limited, fail)
		if err != nil {
			return err
		}
		defer server.close()
		url, protocols, job.InputOptions = server.url, "http,tcp", append(slices.Clip(job.InputOptions), "-recv_buffer_size", strconv.Itoa(socketBytes))
	}
	cmd, complaint := p.command(ctx, p.arguments(job, url, protocols)...), new(firstLine)
	if cmd.Stderr = complaint; job.Stream != nil {
		cmd.Stdin = gatedReader{limited, job.Stream}
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("starting ffmpeg: %w", err))
	}
	if err = limit(cmd.Process.Pid, p.memoryBytes(job), p.Timeout); err != nil {
		fail(fmt.Errorf("limiting ffmpeg: %w", err))
	}
	close(limited)
	if err == nil {
		err = use(&Frames{in: bufio.NewReader(out), maxPixels: p.MaxPixels})
	}
	cause := context.Cause(ctx)
	fail(nil)
	_ = cmd.Wait()
	if errors.Is(err, errNoFrame) {
		err = errcode.New(errcode.Unsupported, "ffmpeg cannot decode this value: %s", cmp.Or(complaint.String(), "it has no such frame"))
	}
	if err != nil {
		return cmp.Or(cause, err)
	}
	return nil
}

type gatedReader struct {
	open <-chan struct{}
	r    io.Reader
}

func (g gatedReader) Read(p []byte) (int, error) {
	<-g.open
	return g.r.Read(p)
}

// firstLine keeps the start of what the program reports.
type firstLine struct{ text []byte }

func (f *firstLine) Write(p []byte) (int, error) {
	const maxBytes = 300
	f.text = append(f.text, p[:min(len(p), maxBytes-len(f.text))]...)
	return len(p), nil
}

// private matches the addresses in memory and the URL that ffmpeg puts in its messages.
var private = regexp.MustCompile(`\[[^\]]* @ [^\]]*\] *|(http|tcp|pipe):\S* *`)

func (f *firstLine) String() string {
	line, _, _ := strings.Cut(string(f.text), "\n")
	return strings.TrimSpace(strings.ToValidUTF8(private.ReplaceAllString(line, ""), ""))
}

var errNoFrame = errors.New("ffmpeg wrote no whole frame")

// Frames reads the program's output, which is a PAM file of RGBA for each frame.
type Frames struct {
	in        *bufio.Reader
	maxPixels int64
}

// Next gives the size of a frame, whose rows are then to be read.
func (f *Frames) Next() (width, height int, err error) {
	_, err = fmt.Fscanf(f.in, "P7\nWIDTH %d\nHEIGHT %d\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n", &width, &height)
	if err != nil || min(width, height) < 1 || int64(width) > f.maxPixels/int64(height) {
		return 0, 0, errNoFrame
	}
	return width, height, nil
}

// ReadRow fills row, which has 4 bytes for each pixel.
func (f *Frames) ReadRow(row []byte) error {
	if _, err := io.ReadFull(f.in, row); err != nil {
		return errNoFrame
	}
	return nil
}
