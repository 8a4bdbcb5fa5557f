package query

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/expr"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Rule is what one user may see of a table.
type Rule struct {
	// Filter is what a row must meet. It may name any column.
	Filter expr.Filter
	// Hides picks the columns that are as if they did not exist. It may be nil.
	Hides func(*lance.Column) bool
}

// RuleCache keeps the rows that rules allow, for each version and each filter with its claims.
type RuleCache struct {
	rows *cache.Cache[ruleKey, allowedRows]
}

type ruleKey struct {
	catalog.Snapshot
	filter [sha256.Size]byte
}

// allowedRows never change, since requests share them.
type allowedRows struct {
	mask    *scan.Mask
	indices []string
}

// ruleCacheBytes holds a thousand users who each see a scattered 1% of a million rows.
const ruleCacheBytes = 32 << 20

// NewRuleCache returns an empty cache.
func NewRuleCache() *RuleCache {
	const entryBytes, containerBytes = 512, 64
	size := func(_ ruleKey, r allowedRows) int {
		return entryBytes + int(r.mask.GetSizeInBytes()+containerBytes*r.mask.Stats().Containers)
	}
	return &RuleCache{cache.New(cache.Options[ruleKey, allowedRows]{Capacity: ruleCacheBytes, Size: size})}
}

// load also works on a nil cache, which keeps nothing.
func (c *RuleCache) load(ctx context.Context, key ruleKey, find func() (allowedRows, error)) (allowedRows, error) {
	if c == nil {
		return find()
	}
	return c.rows.Load(ctx, key, find)
}

// Restrict returns the view under a rule. It finds the rule's rows at once, so that whatever is asked later starts from
// them, and no condition of the user's can meet a hidden row.
func (v *View) Restrict(ctx context.Context, rule Rule) (*View, error) {
	condition, err := expr.Compile(v.table, "", rule.Filter, role.MaxDepth)
	if err != nil {
		return nil, err
	}
	narrow := v.narrowed(condition)
	var allowed allowedRows
	if condition != nil {
		allowed, err = v.tx.config.Rules.load(ctx, ruleKey{v.Snapshot, sha256.Sum256([]byte(narrow.key))}, func() (allowedRows, error) {
			return InScanSlot(ctx, v.tx, func() (allowedRows, error) { return narrow.findAllowed(ctx) })
		})
		if err != nil {
			return nil, err
		}
	}
	ruled := &View{Snapshot: v.Snapshot, table: v.table, tx: v.tx, mask: allowed.mask, allowed: allowed.mask, key: narrow.key, restricted: true}
	if rule.Hides != nil {
		ruled.table = v.table.Without(rule.Hides)
		ruled.hidesColumns = !slices.Equal(ruled.table.Columns(), v.table.Columns())
	}
	for _, s := range v.allSegments(ctx) {
		if slices.Contains(allowed.indices, s.Name) && ruled.shows(s.Column) { // its name would tell of its column
			cost.UsedIndex(ctx, s.Name)
		}
	}
	return ruled, nil
}

func (v *View) findAllowed(ctx context.Context) (allowed allowedRows, _ error) {
	var mu sync.Mutex
	ctx = cost.DivertIndices(ctx, func(name string) {
		mu.Lock()
		defer mu.Unlock()
		allowed.indices = append(allowed.indices, name)
	})
	rows, err := v.plan(ctx)
	if allowed.mask = rows.Mask; err == nil && (rows.Condition != nil || rows.Mask == nil) {
		allowed.mask, err = rows.Collect(ctx)
	}
	if err != nil {
		return allowed, err
	}
	return allowed, cost.Reserve(ctx, int64(allowed.mask.GetSizeInBytes()))
}

// underRole applies the rule that the transaction's user has for a table.
func (v *View) underRole(ctx context.Context) (*View, error) {
	user := v.tx.user
	if user.Role == nil {
		return v, nil
	}
	grant := user.Role.Grant(v.Table)
	if grant == nil {
		return nil, errcode.New(errcode.Forbidden, "role %q may not read table %q", user.Role.Name, v.Table)
	}
	if err := grant.Check(v.table); err != nil {
		return nil, err
	}
	return v.Restrict(ctx, Rule{grant.Filter(v.table, user.Claims), grant.Hides})
}

// shows reports whether a column of the whole table, which may be nil, is one of the view's.
func (v *View) shows(column *lance.Column) bool {
	if column == nil {
		return false
	}
	own, err := v.table.Column(column.Path)
	return err == nil && own.Path == column.Path
}

// ErrNotForRoles is the answer to a role that asks for more than the latest rows.
var ErrNotForRoles = errcode.New(errcode.Forbidden,
	"a role reads only the latest version of the main branch, and no history, storage or findings; those need the server's --token")

// Whole is Lance for the fields that tell of all the rows, or of the files. A role gets an error.
func (v *View) Whole() (*lance.Table, error) {
	if v.restricted {
		return nil, ErrNotForRoles
	}
	return v.table, nil
}

// Metadata is the table's. It is left out where columns are hidden, since writers describe the columns in it.
func (v *View) Metadata() map[string]string {
	if v.hidesColumns {
		return nil
	}
	return v.table.Metadata()
}

// RowCount is the number of rows that may be seen, whatever Where has added.
func (v *View) RowCount() int64 {
	if v.allowed == nil {
		return v.table.RowCount()
	}
	return int64(v.allowed.GetCardinality())
}

// A user's offsets count only the rows that the user may see. All others in this package are the table's own.

// UserOffset is the place of a visible row among the visible ones.
func (v *View) UserOffset(offset uint64) uint64 {
	if v.allowed == nil {
		return offset
	}
	return v.allowed.Rank(offset) - 1
}

// FromUser turns keys that a user gave into the table's own.
func (v *View) FromUser(keys Keys) Keys {
	if v.allowed == nil || keys.Kind != ByOffset {
		return keys
	}
	offsets := make([]uint64, len(keys.Values))
	for i, place := range keys.Values {
		if offsets[i] = absentKey; place < uint64(v.RowCount()) {
			offsets[i], _ = v.allowed.Select(place)
		}
	}
	return Keys{ByOffset, offsets}
}

// allows reports whether the rule lets the row at an offset be seen.
func (v *View) allows(offset uint64) bool {
	return offset < uint64(v.table.RowCount()) && (v.allowed == nil || v.allowed.Contains(offset))
}
