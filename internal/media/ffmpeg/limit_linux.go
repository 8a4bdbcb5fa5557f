package ffmpeg

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// limit has the kernel bound a process's memory and stop it from writing files. The bound on processor time ends
// one that the server has left behind.
func limit(pid int, memoryBytes uint64, timeout time.Duration) error {
	for resource, most := range map[int]uint64{
		unix.RLIMIT_DATA:  memoryBytes,
		unix.RLIMIT_CPU:   2*uint64(timeout/time.Second) + 2,
		unix.RLIMIT_FSIZE: 0,
		unix.RLIMIT_CORE:  0,
	} {
		var inherited unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &inherited)
		if most = min(most, inherited.Cur); err == nil {
			err = unix.Prlimit(pid, resource, &unix.Rlimit{Cur: most, Max: most}, nil)
		}
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}
