package main

import (
	"bufio"
	"context"

	"github.com/lanceql/lanceql/internal/typed"
)

type schemaCommand struct {
	Source source        `embed:""`
	Config configuration `embed:""`
	Role   roleFlag      `embed:""`
}

func (s *schemaCommand) Run(ctx context.Context, c console) error {
	tables, _, closeTables, err := s.Source.open(ctx)
	if err != nil {
		return err
	}
	defer closeTables()
	registry, roles, err := s.Config.open(ctx, tables)
	if err != nil {
		return err
	}
	own, err := s.Role.find(roles)
	if err != nil {
		return err
	}
	schema, err := registry.For(own).Schema(ctx, typed.Everything)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.out)
	schema.Print(out)
	return out.Flush()
}
