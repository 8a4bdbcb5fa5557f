package resolvers

import (
	"context"

	"github.com/lanceql/lanceql/graph"
	"github.com/lanceql/lanceql/internal/response"
)

type versionResolver struct{}

// Version implements graph.ResolverRoot.
func (*Root) Version() graph.VersionResolver { return versionResolver{} }

func (versionResolver) Changes(ctx context.Context, version *graph.Version) (*response.Field, error) {
	changes, err := txOf(ctx).Changes(ctx, version.Table.Name, orZero(version.Table.Branch), version.Version())
	if changes == nil {
		return nil, err
	}
	return response.Changes(ctx, changes), nil
}
