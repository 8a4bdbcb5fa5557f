//go:build !lancedb

package lancedb

import (
	"context"
	"errors"

	"github.com/lanceql/lanceql/lance"
)

const linked = false

func ask(context.Context, *lance.Table, question, ...string) ([]map[string]any, error) {
	return nil, errors.ErrUnsupported
}
