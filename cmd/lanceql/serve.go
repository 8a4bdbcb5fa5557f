package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/dustin/go-humanize/english"

	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/server"
	"github.com/lanceql/lanceql/internal/server/api"
)

type serveCommand struct {
	Server     server.Settings    `embed:""`
	URLs       server.URLSettings `embed:""`
	Source     source             `embed:""`
	Config     configuration      `embed:""`
	Planning   planning           `embed:""`
	Health     health.Options     `embed:"" group:"Storage"`
	Limits     api.Limits         `embed:"" group:"Limits"`
	Thumbnails picture.Settings   `embed:"" group:"Thumbnails"`
}

func (s *serveCommand) Validate() error {
	return cmp.Or(s.Server.Validate(), s.URLs.Validate(), s.Limits.Validate(), s.Thumbnails.Validate(), s.Health.Validate())
}

// fixedCacheBytes covers the caches that have no flag: values, statistics, the rows of roles, parsed queries and listings of files.
const fixedCacheBytes = 416 << 20

// heapLimit is all that requests can reserve, and every cache when it is full. Without a limit, Go's garbage
// collector would let the heap grow to twice that.
func (s *serveCommand) heapLimit() int64 {
	total := 2*float64(s.Server.MaxMemoryBytes) + float64(s.Source.Catalog.CacheBytes) + float64(s.Thumbnails.ThumbnailCacheBytes) + fixedCacheBytes
	return int64(min(total, 1<<62)) // The sum of the largest flags would overflow.
}

// ballastBytes keeps the collector from running every few dozen requests while the live heap is only a few megabytes,
// which costs a quarter of a page's CPU time. The ballast is never touched, so it is not resident itself.
const ballastBytes = 16 << 20

func (s *serveCommand) Run(ctx context.Context, c console, line *commandLine) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(s.heapLimit())
	}
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	if err := s.Thumbnails.CheckFFmpeg(ctx); err != nil {
		return err
	}
	tables, store, closeTables, err := s.Source.open(ctx)
	if err != nil {
		return err
	}
	defer closeTables()
	names, err := listTables(ctx, tables)
	if err != nil {
		return err
	}
	registry, roles, err := s.Config.open(ctx, tables)
	if err != nil {
		return err
	}
	defer registry.Close()
	inspector := health.New(tables.Reader().Store(), s.Health)
	defer inspector.Close()
	web, err := server.Listen(ctx, server.Config{
		Settings: s.Server, URLs: s.URLs, Limits: s.Limits, Thumbnails: s.Thumbnails, NoIndices: s.Planning.NoIndices,
		Catalog: tables, Typed: registry, Roles: roles, Health: inspector, Presigner: store, Version: version(),
	})
	if err != nil {
		return err
	}

	if line.LogFormat == "json" {
		slog.Info("serving", "url", web.URL(), "tables", len(names), "path", tables.Root(), "version", version())
	} else {
		_, _ = fmt.Fprintf(c.out, "Serving %s from %s at %s\n", english.Plural(len(names), "table", ""), tables.Root(), web.URL())
	}
	if len(names) == 0 {
		slog.Warn("PATH holds no Lance table yet; is it the folder that has the *.lance folders? New tables appear without a restart")
	}
	return web.Serve(ctx)
}
