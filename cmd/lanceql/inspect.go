package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/lance"
)

// parallelInspections hides a bucket's round trips.
const parallelInspections = 8

type inspectCommand struct {
	Source source `embed:""`
	Table  string `arg:"" optional:"" help:"The table to describe. All of them if absent."`

	JSON         bool   `help:"Print JSON."`
	TableVersion int64  `placeholder:"N" xor:"version" help:"Describe this version, and not the latest."`
	Tag          string `placeholder:"NAME" xor:"version" help:"Describe the version with this tag."`
	Branch       string `placeholder:"NAME" help:"Describe this branch."`
}

func (i *inspectCommand) Run(ctx context.Context, c console) error {
	tables, _, closeTables, err := i.Source.open(ctx)
	if err != nil {
		return err
	}
	defer closeTables()
	names, err := i.names(ctx, tables)
	if err != nil {
		return err
	}
	inspector := health.New(tables.Reader().Store(), health.Options{})
	defer inspector.Close()

	reports := make([]*health.Report, len(names))
	var group errgroup.Group
	group.SetLimit(parallelInspections)
	for n, name := range names {
		group.Go(func() error {
			t, err := tables.Open(ctx, name, lance.At{Branch: i.Branch, Version: i.TableVersion, Tag: i.Tag})
			if err != nil {
				reports[n] = health.Unopened(name, err)
			} else {
				reports[n] = inspector.Inspect(ctx, name, t, func(c *lance.Column) string { return (&graph.Column{Source: c}).Type() })
			}
			return ctx.Err()
		})
	}
	if group.Wait() != nil {
		return errors.New("interrupted")
	}

	write := health.WriteText
	if i.JSON {
		write = health.WriteJSON
	}
	if err := write(c.out, reports...); err != nil {
		return err
	}
	var failed []string
	for n, report := range reports {
		if report.Failed() {
			failed = append(failed, strconv.Quote(names[n]))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("the report shows errors for %s", strings.Join(failed, ", "))
	}
	return nil
}

func (i *inspectCommand) names(ctx context.Context, tables *catalog.Catalog) ([]string, error) {
	if i.Table != "" {
		name, _, err := tables.Resolve(ctx, i.Table)
		return []string{name}, err
	}
	names, err := listTables(ctx, tables)
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s holds no Lance table; give the folder that has the *.lance folders", tables.Root())
	}
	return names, err
}
