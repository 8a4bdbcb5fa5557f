package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// release is set by a release build, with -ldflags "-X main.release=1.2.3".
var release string

// version is the release, or else what the Go toolchain recorded of the clone.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return "0.0.0-dev"
}

func versionLine() string {
	return fmt.Sprintf("%s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
