package resolvers

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/write"
	"github.com/lanceql/lanceql/lance"
)

// Writes is what a server that allows writes gives the mutations of one request.
type Writes interface {
	// Begin admits a write. Its context has no query's deadline, since a write lasts as long as its data needs.
	Begin() (_ context.Context, _ *write.Tables, end func(), _ error)
	// Rows opens the request's Arrow stream, under a context from Begin.
	Rows(context.Context) (array.RecordReader, error)
}

type writesKey struct{}

// WithWrites lets the mutations of a request run. Without it they are refused.
func WithWrites(ctx context.Context, writes Writes) context.Context {
	return context.WithValue(ctx, writesKey{}, writes)
}

type mutationResolver struct{}

// Mutation implements graph.ResolverRoot.
func (*Root) Mutation() graph.MutationResolver { return mutationResolver{} }

// mutate is the only way to write.Tables.
func mutate[T any](ctx context.Context, run func(context.Context, *write.Tables) (T, error)) (result T, _ error) {
	writes, ok := ctx.Value(writesKey{}).(Writes)
	switch {
	case roleOf(ctx) != nil:
		return result, errcode.New(errcode.Forbidden, "a role may not write; send the server's --token")
	case !ok:
		return result, errcode.New(errcode.Forbidden, "this server is read-only; to write, start `lanceql serve` with --allow-writes")
	}
	admitted, tables, end, err := writes.Begin()
	if err != nil {
		return result, err
	}
	defer end()
	return run(admitted, tables)
}

func mutateWithRows[T any](ctx context.Context, run func(context.Context, *write.Tables, array.RecordReader) (T, error)) (T, error) {
	return mutate(ctx, func(admitted context.Context, tables *write.Tables) (result T, _ error) {
		rows, err := ctx.Value(writesKey{}).(Writes).Rows(admitted)
		if err != nil {
			return result, err
		}
		defer rows.Release()
		return run(admitted, tables, rows)
	})
}

func (mutationResolver) CreateTable(ctx context.Context, name, formatVersion string, stableRowIDs bool) (*write.Commit, error) {
	return mutateWithRows(ctx, func(ctx context.Context, tables *write.Tables, rows array.RecordReader) (*write.Commit, error) {
		return tables.Create(ctx, name, rows, lance.CreateOptions{FormatVersion: formatVersion, StableRowIDs: stableRowIDs})
	})
}

func (mutationResolver) AppendRows(ctx context.Context, table string) (*write.Commit, error) {
	return mutateWithRows(ctx, func(ctx context.Context, tables *write.Tables, rows array.RecordReader) (*write.Commit, error) {
		return tables.Append(ctx, table, rows)
	})
}

func (mutationResolver) AddColumns(ctx context.Context, table string) (*write.Commit, error) {
	return mutateWithRows(ctx, func(ctx context.Context, tables *write.Tables, rows array.RecordReader) (*write.Commit, error) {
		return tables.AddColumns(ctx, table, rows)
	})
}

func (mutationResolver) DropColumns(ctx context.Context, table string, columns []string) (*write.Commit, error) {
	return mutate(ctx, func(ctx context.Context, tables *write.Tables) (*write.Commit, error) {
		return tables.DropColumns(ctx, table, columns)
	})
}

func (mutationResolver) StartBackfill(ctx context.Context, table, column string) (*write.Backfill, error) {
	return mutate(ctx, func(ctx context.Context, tables *write.Tables) (*write.Backfill, error) {
		return tables.StartBackfill(ctx, table, column)
	})
}

func (mutationResolver) StagedRows(ctx context.Context, backfill string, fragmentID int64) ([][]int64, error) {
	return mutate(ctx, func(ctx context.Context, tables *write.Tables) ([][]int64, error) {
		return tables.StagedRows(ctx, backfill, fragmentID)
	})
}

func (mutationResolver) StageValues(ctx context.Context, backfill string) (int64, error) {
	return mutateWithRows(ctx, func(ctx context.Context, tables *write.Tables, rows array.RecordReader) (int64, error) {
		return tables.Stage(ctx, backfill, rows)
	})
}

func (mutationResolver) CommitFragment(ctx context.Context, backfill string, fragmentID int64) (*write.Commit, error) {
	return mutate(ctx, func(ctx context.Context, tables *write.Tables) (*write.Commit, error) {
		return tables.CommitFragment(ctx, backfill, fragmentID)
	})
}
