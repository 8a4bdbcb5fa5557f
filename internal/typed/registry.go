package typed

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gqlcode "github.com/99designs/gqlgen/graphql/errcode"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/internal/base/parallel"
	"github.com/lanceql/lanceql/internal/base/suggest"
	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/config"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
)

const (
	// freshness is how long a table's columns are trusted. The catalog may be a second behind a bucket on top of that.
	freshness = 500 * time.Millisecond
	// cacheBytes bounds the tables' definitions, and again the schemas that are made of them.
	cacheBytes      = 64 << 20
	concurrentOpens = 16
)

// Registry gives the schemas of one catalog. It is safe for concurrent use.
type Registry struct {
	catalog  *catalog.Catalog
	shared   func() *sharedTypes
	settings map[string]config.Table
	// tableOfType has the types that the configuration names.
	tableOfType map[string]string

	// role is nil in the registry of all tables, which has one of its own for each role.
	role   *role.Role
	ofRole map[*role.Role]*Registry

	serial  *atomic.Uint64
	tables  *cache.Cache[string, checkedTable]
	schemas *cache.Cache[string, *Schema]
	listing atomic.Pointer[listing]
	// warnings keeps a table that stays broken from filling the log.
	warnings *cache.Cache[string, bool]
}

type checkedTable struct {
	*Table
	fingerprint [16]byte
	at          time.Time
}

// listing is the tables as they were when last listed, and their fields.
type listing struct {
	names            []string
	fieldOf, tableAt map[string]string
}

// NewRegistry opens no table. generic is the schema of /graphql.
func NewRegistry(tables *catalog.Catalog, generic *ast.Schema) *Registry {
	return newRegistry(tables, sync.OnceValue(func() *sharedTypes { return newSharedTypes(generic) }), new(atomic.Uint64))
}

func newRegistry(tables *catalog.Catalog, shared func() *sharedTypes, serial *atomic.Uint64) *Registry {
	r := &Registry{
		catalog: tables, shared: shared, serial: serial, ofRole: map[*role.Role]*Registry{},
		settings: map[string]config.Table{}, tableOfType: map[string]string{},
		tables:   cache.New(cache.Options[string, checkedTable]{Capacity: cacheBytes, Size: func(_ string, t checkedTable) int { return t.size }}),
		schemas:  cache.New(cache.Options[string, *Schema]{Capacity: cacheBytes, Size: func(_ string, s *Schema) int { return s.size }}),
		warnings: cache.New(cache.Options[string, bool]{Capacity: 10_000, MaxIdle: time.Hour}),
	}
	r.listing.Store(new(listing))
	return r
}

// Schema has the tables that a document refers to, as they are now.
func (r *Registry) Schema(ctx context.Context, references *References) (*Schema, error) {
	find := r.referred
	if references.everything {
		find = r.all
	}
	tables, err := find(ctx, references)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tables, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	// A document that names no table may still ask for a node.
	hasOnlyNodes := len(tables) == 0 && !references.everything
	key := strconv.AppendBool(nil, hasOnlyNodes)
	for _, t := range tables {
		key = binary.AppendUvarint(key, t.serial)
	}
	return r.schemas.Load(ctx, string(key), func() (*Schema, error) {
		schema := r.shared().newSchema(tables)
		if schema.Serial, schema.registry = r.serial.Add(1), r; hasOnlyNodes { // the validator refuses a fragment that no type can meet
			schema.AST.AddPossibleType("Node", schema.AST.Types["Node"])
		}
		return schema, nil
	})
}

func (r *Registry) all(ctx context.Context, _ *References) ([]*Table, error) {
	listed, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	return r.usable(ctx, listed.names)
}

// usable opens tables side by side, and leaves out those that are broken. A store that is down is an error, since
// a schema without its tables would be a wrong answer.
func (r *Registry) usable(ctx context.Context, names []string) ([]*Table, error) {
	tables := make([]*Table, len(names))
	err := parallel.Each(ctx, len(names), concurrentOpens, func(ctx context.Context, i int) (err error) {
		if tables[i], err = r.Table(ctx, names[i]); catalog.IsBroken(err) {
			return nil
		}
		return err
	})
	return slices.DeleteFunc(tables, func(t *Table) bool { return t == nil }), err
}

// referred finds the tables that are fields of a document, those of its fragments, and those that its relations lead to.
func (r *Registry) referred(ctx context.Context, references *References) (tables []*Table, _ error) {
	tables = make([]*Table, len(references.roots))
	err := parallel.Each(ctx, len(tables), concurrentOpens, func(ctx context.Context, i int) (err error) {
		root := references.roots[i]
		if tables[i], err = r.tableAt(ctx, root.Name); tables[i] == nil && err == nil {
			return r.noSuchField(root)
		}
		return err
	})
	if err == nil {
		tables, err = r.addRelated(ctx, tables, references)
	}
	for _, typeName := range references.conditions {
		isKnown := func(t *Table) bool { return t.Row.Name == typeName || t.TypeName("Table") == typeName }
		if err != nil || r.shared().types[typeName] != nil || slices.ContainsFunc(tables, isKnown) {
			continue
		}
		var t *Table
		if t, err = r.tableWithType(ctx, typeName); t != nil && isKnown(t) && !hasTable(tables, t.Name) {
			tables, err = r.addRelated(ctx, append(tables, t), references)
		}
	}
	return tables, err
}

func hasTable(tables []*Table, name string) bool {
	return slices.ContainsFunc(tables, func(t *Table) bool { return t.Name == name })
}

func (r *Registry) addRelated(ctx context.Context, tables []*Table, references *References) ([]*Table, error) {
	for i := 0; i < len(tables); i++ {
		var names []string
		for name, relation := range tables[i].Relations {
			if references.fields[name] && !hasTable(tables, relation.Table) && !slices.Contains(names, relation.Table) {
				names = append(names, relation.Table)
			}
		}
		related, err := r.usable(ctx, names)
		if err != nil {
			return nil, err
		}
		tables = append(tables, related...)
	}
	return tables, nil
}

// tableWithType finds the table whose row or table may have this type. It may give nil.
func (r *Registry) tableWithType(ctx context.Context, typeName string) (*Table, error) {
	if name, ok := r.tableOfType[typeName]; ok {
		return r.Table(ctx, name)
	}
	for _, suffix := range []string{"Row", "Table"} {
		if stem, ok := strings.CutSuffix(typeName, suffix); ok {
			return r.tableAt(ctx, fieldOfStem(stem))
		}
	}
	return nil, nil
}

// tableAt finds the table of a field of Query, or nil. Only a name that is not the table's own needs a listing.
func (r *Registry) tableAt(ctx context.Context, field string) (*Table, error) {
	name, isListed := r.listing.Load().tableAt[field]
	if !isListed {
		name = field
	}
	t, err := r.Table(ctx, name)
	if err == nil && t.Field == field || err != nil && errcode.Of(err) != errcode.NotFound {
		return t, err
	}
	listed, err := r.list(ctx)
	if err != nil || listed.tableAt[field] == "" {
		return nil, err
	}
	return r.Table(ctx, listed.tableAt[field])
}

func (r *Registry) noSuchField(root *ast.Field) error {
	message := fmt.Sprintf("Cannot query field %q: no table has that name.", root.Name)
	listed := r.listing.Load()
	closest := suggest.Closest(root.Name, listed.names, 3, func(name string) (string, string) { return listed.fieldOf[name], name })
	for i, name := range closest {
		closest[i] = listed.fieldOf[name]
	}
	if len(closest) > 0 {
		message += " The closest: " + strings.Join(closest, ", ") + "."
	}
	err := gqlerror.ErrorPosf(root.Position, "%s", message)
	gqlcode.Set(err, gqlcode.ValidationFailed)
	return err
}

func (r *Registry) list(ctx context.Context) (*listing, error) {
	names, err := r.role.Names(ctx, r.catalog)
	if last := r.listing.Load(); err != nil || slices.Equal(names, last.names) {
		return last, err
	}
	listed := &listing{names, make(map[string]string, len(names)), make(map[string]string, len(names))}
	for i, field := range assignNames(names, reservedForTables) {
		listed.fieldOf[names[i]], listed.tableAt[field] = field, names[i]
	}
	r.listing.Store(listed)
	return listed, nil
}

func (r *Registry) fieldOf(ctx context.Context, name string) (string, error) {
	if isAllowed(name) && !slices.Contains(reservedForTables, name) {
		return name, nil
	}
	if field, ok := r.listing.Load().fieldOf[name]; ok {
		return field, nil
	}
	listed, err := r.list(ctx)
	if field, ok := listed.fieldOf[name]; ok || err != nil {
		return field, err
	}
	return "", errcode.New(errcode.NotFound, "there is no table %q among those that are listed", name)
}

// Table describes the latest version of the table that the catalog calls name.
func (r *Registry) Table(ctx context.Context, name string) (*Table, error) {
	field, err := r.fieldOf(ctx, name)
	if err != nil {
		return nil, err
	}
	last, isKnown := r.tables.Get(name)
	if isKnown = isKnown && last.Field == field; isKnown && time.Since(last.at) < freshness {
		return last.Table, nil
	}
	now := time.Now()
	source, whole, err := r.openLatest(ctx, name)
	if err != nil {
		if catalog.IsBroken(err) && errcode.Of(err) != errcode.NotFound {
			r.warn("a table is left out of the typed schema", name, err)
		}
		return nil, err
	}
	t := last.Table
	if !isKnown || source.Fingerprint() != last.fingerprint && signatureOf(whole) != t.signature {
		var misfits []error
		t, misfits = r.shared().newTable(name, field, source, whole, r.settings[name])
		t.serial, t.signature = r.serial.Add(1), signatureOf(whole)
		for _, err := range misfits {
			r.warn("a key or a relation of --config no longer fits its table, and is left out", name, err)
		}
	}
	r.tables.Set(name, checkedTable{t, source.Fingerprint(), now})
	return t, nil
}

func (r *Registry) warn(message, table string, err error) {
	key := table + "\x00" + err.Error()
	if _, seen := r.warnings.Get(key); !seen {
		r.warnings.Set(key, true)
		slog.Warn(message, "table", table, "error", err)
	}
}
