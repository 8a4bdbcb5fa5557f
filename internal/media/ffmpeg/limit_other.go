//go:build !linux

package ffmpeg

import "time"

// limit does nothing where one process cannot set another's limits. ffmpeg's own -max_alloc and -max_pixels still hold.
func limit(int, uint64, time.Duration) error { return nil }
