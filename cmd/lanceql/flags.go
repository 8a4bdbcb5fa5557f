package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/typed"
)

// source is PATH and how to read it, which every command needs.
type source struct {
	Path    string          `arg:"" env:"LANCEQL_PATH" help:"A database, a table, folders of tables, or a bucket URL (s3://, gs://, az://, abfss://, hf://)."`
	Catalog catalog.Options `embed:"" group:"Storage"`
	Bucket  bucket.Options  `embed:"" group:"Storage"`
}

// planning is for the commands that run queries.
type planning struct {
	NoIndices bool `group:"Storage" help:"Use none of the tables' indices: scan for every condition, order and search."`
}

// configuration is for the commands that take --config.
type configuration struct {
	Config string `placeholder:"FILE" help:"A YAML file that gives tables their keys and relations, and users their roles."`
}

func (c configuration) open(ctx context.Context, tables *catalog.Catalog) (*typed.Registry, role.Set, error) {
	settings, err := config.Load(c.Config)
	if err != nil {
		return nil, nil, err
	}
	roles, err := role.Load(ctx, tables, settings)
	if err != nil {
		return nil, nil, err
	}
	registry, err := api.NewRegistry(ctx, tables, settings, roles)
	return registry, roles, err
}

// roleFlag is for the commands that can show what a role sees.
type roleFlag struct {
	Role string `placeholder:"NAME" help:"See only what this role of --config sees."`
}

// find gives nil without the flag.
func (f roleFlag) find(roles role.Set) (*role.Role, error) {
	found := roles.Find(f.Role)
	if found == nil && f.Role != "" {
		return nil, fmt.Errorf("--role: --config has no role %q", f.Role)
	}
	return found, nil
}

// open returns the catalog, the store behind its bucket URLs, and what closes both.
func (s *source) open(ctx context.Context) (*catalog.Catalog, *bucket.Store, func(), error) {
	store, err := bucket.New(s.Bucket)
	if err != nil {
		return nil, nil, nil, err
	}
	options := s.Catalog
	options.Remote = store
	options.AllowExternal = nil
	for _, typed := range s.Catalog.AllowExternal {
		prefix, _ := store.Locate(ctx, typed) // One that cannot be listed stays as it was typed.
		options.AllowExternal = append(options.AllowExternal, prefix)
	}
	path, err := store.Locate(ctx, s.Path)
	if err != nil {
		return nil, nil, nil, errors.Join(fmt.Errorf("cannot list the tables in %s: %w", s.Path, err), store.Close())
	}
	tables, err := catalog.New(path, options)
	if err != nil {
		return nil, nil, nil, errors.Join(err, store.Close())
	}
	return tables, store, func() {
		// Every write has closed its own files, so nothing can be lost.
		_ = tables.Close()
		_ = store.Close()
	}, nil
}

func listTables(ctx context.Context, tables *catalog.Catalog) ([]string, error) {
	names, err := tables.Names(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the tables in %s: %w", tables.Root(), err)
	}
	return names, nil
}

// decodeString keeps every byte. kong's own decoder replaces those that are not UTF-8, which would silently change
// a path or a query.
func decodeString(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

// decodeBytes reads "65536", "64KiB" or "1 GB" into an integer.
func decodeBytes(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("size", &text); err != nil {
		return err
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || target.OverflowInt(int64(size)) {
		return fmt.Errorf("%q is not a size; give bytes, or a number and a unit such as 64KiB", text)
	}
	target.SetInt(int64(size))
	return nil
}

// ignoreEmptyVariables takes an empty variable as unset, since that is what Compose makes of ${UNSET}.
func ignoreEmptyVariables(k *kong.Kong) error {
	return kong.Visit(k.Model, func(node kong.Visitable, next kong.Next) error {
		if value, ok := node.(*kong.Value); ok {
			value.Tag.Envs = slices.DeleteFunc(slices.Clone(value.Tag.Envs), func(name string) bool {
				text, set := os.LookupEnv(name)
				return set && text == ""
			})
		}
		return next(nil)
	})
}
