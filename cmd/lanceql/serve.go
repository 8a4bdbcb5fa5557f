package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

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
	Health     health.Options     `embed:"" group:"Storage"`
	Limits     api.Limits         `embed:"" group:"Limits"`
	Thumbnails picture.Settings   `embed:"" group:"Thumbnails"`
}

func (s *serveCommand) Validate() error {
	return cmp.Or(s.Server.Validate(), s.URLs.Validate(), s.Limits.Validate(), s.Thumbnails.Validate(), s.Health.Validate())
}

func (s *serveCommand) Run(ctx context.Context, c console, line *commandLine) error {
	tables, store, closeTables, err := s.Source.open()
	if err != nil {
		return err
	}
	defer closeTables()
	names, err := listTables(ctx, tables)
	if err != nil {
		return err
	}
	inspector := health.New(tables.Reader().Store(), s.Health)
	defer inspector.Close()
	web, err := server.Listen(ctx, server.Config{
		Settings: s.Server, URLs: s.URLs, Limits: s.Limits, Thumbnails: s.Thumbnails,
		Catalog: tables, Health: inspector, Presigner: store, Version: version(),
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
