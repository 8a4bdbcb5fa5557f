//go:build linux

// Command driver is the benchmark's Go side: it times calls to package lance in-process, and
// generates the HTTP load for every server. It reads one job a line and answers with one result a
// line, both JSON, as bench/engine.py does.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/lanceql/lanceql/lance"
)

type job struct {
	// Call is "take", "blobs" or "http".
	Call string `json:"call"`
	// Seconds ends the job early, after at least one input. Zero asks for the first input's answer.
	Seconds float64         `json:"seconds"`
	Inputs  json.RawMessage `json:"inputs"`

	Table string `json:"table"`
	httpJob
}

type result struct {
	Latencies  []float64 `json:"latencies"`
	Seconds    float64   `json:"seconds"`
	CPUSeconds float64   `json:"cpu_seconds"`
	Answer     any       `json:"answer"`
}

func main() {
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if err := run(context.Background(), *profile); err != nil {
		fmt.Fprintln(os.Stderr, "driver:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, profile string) error {
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	reader := sync.OnceValue(func() *lance.Reader { return lance.NewReader(lance.Options{}) })
	jobs, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var j job
		if err := jobs.Decode(&j); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var r result
		var err error
		if j.Call == "http" {
			r, err = generateLoad(ctx, j)
		} else {
			r, err = callLibrary(ctx, reader(), j)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", j.Call, err)
		}
		if err := results.Encode(r); err != nil {
			return err
		}
	}
}

// timed runs a job's measured part, which must stop at the deadline.
func timed(j job, work func(deadline time.Time) ([]float64, error)) (result, error) {
	runtime.GC() // what parsing the job left behind is not the work's
	cpu, began := cpuTime(), time.Now()
	latencies, err := work(began.Add(time.Duration(j.Seconds * float64(time.Second))))
	return result{Latencies: latencies, Seconds: time.Since(began).Seconds(), CPUSeconds: (cpuTime() - cpu).Seconds()}, err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
