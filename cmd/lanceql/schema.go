package main

import (
	"bufio"
	"context"

	"github.com/lanceql/lanceql/internal/typed"
)

type schemaCommand struct {
	Source source      `embed:""`
	Typed  typedSchema `embed:""`
}

func (s *schemaCommand) Run(ctx context.Context, c console) error {
	tables, _, closeTables, err := s.Source.open()
	if err != nil {
		return err
	}
	defer closeTables()
	registry, err := s.Typed.open(ctx, tables)
	if err != nil {
		return err
	}
	schema, err := registry.Schema(ctx, typed.Everything)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.out)
	schema.Print(out)
	return out.Flush()
}
