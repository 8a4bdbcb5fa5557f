// Command lanceql serves Lance tables and their blobs over GraphQL.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

// The exit statuses, besides 0.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Serve   serveCommand   `cmd:"" help:"Serve the API, the blobs and the explorer."`
	Query   queryCommand   `cmd:"" help:"Run one GraphQL query, and print its JSON."`
	Schema  schemaCommand  `cmd:"" help:"Print the typed API's schema, for code generators."`
	Inspect inspectCommand `cmd:"" help:"Describe tables: their schema, both sizes and findings."`

	LogLevel  slog.Level       `group:"Logs" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default: ${default})."`
	LogFormat string           `group:"Logs" default:"text" enum:"text,json" help:"text or json."`
	Version   kong.VersionFlag `env:"-" help:"Print the version."`
}

// console is a process's standard streams.
type console struct {
	in       io.Reader
	out, err io.Writer
}

// exitRequest unwinds the parser after it has printed the help or the version.
type exitRequest int

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], console{os.Stdin, os.Stdout, os.Stderr}))
}

func run(ctx context.Context, args []string, c console) (status int) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case exitRequest:
			status = int(cause)
		default:
			panic(cause)
		}
	}()
	var line commandLine
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(len(args), 1):len(args):len(args)], "--help")
	} else if args[0] == "version" {
		args = []string{"--version"}
	}
	parsed, err := newParser(&line, c).Parse(args)
	if err != nil {
		report(c, fmt.Errorf("%w (see `lanceql --help`)", err))
		return exitUsage
	}

	options := &slog.HandlerOptions{Level: line.LogLevel}
	if line.LogFormat == "json" {
		slog.SetDefault(slog.New(slog.NewJSONHandler(c.err, options)))
	} else {
		slog.SetDefault(slog.New(slog.NewTextHandler(c.err, options)))
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(c, &line); err != nil {
		report(c, err)
		return exitFailure
	}
	return 0
}

func newParser(line *commandLine, c console) *kong.Kong {
	return kong.Must(line,
		kong.Name("lanceql"),
		kong.Description("A GraphQL API, seekable media and an explorer over Lance tables. It writes to no table without --allow-writes."),
		kong.Vars{"version": "lanceql " + versionLine()},
		kong.DefaultEnvars("LANCEQL"),
		kong.PostBuild(ignoreEmptyVariables),
		kong.NamedMapper("bytes", kong.MapperFunc(decodeBytes)),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeString)),
		kong.ConfigureHelp(kong.HelpOptions{WrapUpperBound: 120}),
		kong.Writers(c.out, c.err),
		kong.Exit(func(status int) { panic(exitRequest(status)) }),
	)
}

// report prints one line, whatever a store's SDK put in the message.
func report(c console, err error) {
	_, _ = fmt.Fprintln(c.err, "lanceql:", strings.NewReplacer("\r", "", "\n", " ").Replace(err.Error()))
}
