// Package engine offers what LanceDB's own engine has and this server lacks. It links that engine only in
// a build with the tag lancedb; in any other its functions give the server's own answers.
package engine

import (
	"context"

	"github.com/lanceql/lanceql/internal/expr"
	"github.com/lanceql/lanceql/lance"
)

// Compile is expr.Compile.
func Compile(_ context.Context, t *lance.Table, where string, filter expr.Filter) (*expr.Condition, error) {
	return expr.Compile(t, where, filter)
}
