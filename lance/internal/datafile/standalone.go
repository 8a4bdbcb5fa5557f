package datafile

import (
	"context"
	"slices"

	"github.com/lanceql/lanceql/lance/internal/builder"
	"github.com/lanceql/lanceql/lance/internal/cache"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/schema"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Standalone is a Lance file that no manifest describes, such as a part of an index. It is read by
// its own schema, and is safe for concurrent use.
type Standalone struct {
	Fields []*schema.Field
	// Metadata is the schema's. It must not be changed.
	Metadata map[string][]byte
	Rows     int64

	file     *File
	contents Contents
}

// OpenStandalone reads a file's footer and its schema. maxBytes bounds what is decoded whole and cached.
func OpenStandalone(ctx context.Context, bytes *store.File, maxBytes int64) (*Standalone, error) {
	file, err := Open(ctx, bytes)
	if err != nil {
		return nil, err
	}
	return file.readAlone(ctx, maxBytes)
}

// Standalone is OpenStandalone for a file that is open already. The result is cached.
func (f *File) Standalone(ctx context.Context, maxBytes int64) (*Standalone, error) {
	return cache.Load(ctx, f.bytes.Cache, f.key(cache.FileSchema, 1, 0), func() (*Standalone, int, error) {
		s, err := f.readAlone(ctx, maxBytes)
		if err != nil {
			return nil, 0, err
		}
		return s, s.Size(), nil
	})
}

func (f *File) readAlone(ctx context.Context, maxBytes int64) (*Standalone, error) {
	describe := f.describe
	if f.format == formatBatches {
		describe = f.describeBatches
	}
	described, err := describe(ctx)
	if err != nil {
		return nil, err
	}
	if described.rows < 0 || described.rows > maxValues {
		return nil, fault.Corrupt("it claims %d rows", described.rows)
	}
	s := &Standalone{Fields: described.fields, Metadata: described.metadata, Rows: described.rows, file: f}
	s.contents = Contents{Rows: s.Rows, MaxBytes: maxBytes}
	for _, field := range s.Fields {
		s.numberColumns(field)
	}
	if f.format == formatBatches { // its page table starts at the lowest id
		slices.Sort(s.contents.FieldIDs)
		s.contents.Columns = nil
	}
	return s, nil
}

// numberColumns lists a field and its descendants as a writer would in a manifest.
func (s *Standalone) numberColumns(field *schema.Field) {
	whole := field.IsLeaf() || field.IsPacked() && s.file.format != formatBatches
	if c := &s.contents; whole || s.file.format != formatStructural {
		c.FieldIDs, c.Columns = append(c.FieldIDs, field.ID), append(c.Columns, int32(len(c.Columns)))
	}
	for i := 0; i < len(field.Children) && !whole; i++ {
		s.numberColumns(field.Children[i])
	}
}

// Field returns the top-level field of a name, or nil.
func (s *Standalone) Field(name string) *schema.Field {
	if at := slices.IndexFunc(s.Fields, func(field *schema.Field) bool { return field.Name == name }); at >= 0 {
		return s.Fields[at]
	}
	return nil
}

// Read returns rows of a top-level field, completed.
func (s *Standalone) Read(ctx context.Context, field *schema.Field, rows []builder.Span, budget *builder.Budget) (*builder.Array, error) {
	if field.Unsupported != nil {
		return nil, field.Unsupported
	}
	out := builder.New(field, budget)
	if err := s.file.Read(ctx, &s.contents, rows, out); err != nil {
		return nil, err
	}
	return out, out.Complete(builder.Count(rows))
}

// PageStarts lists the rows at which a page of a top-level field starts.
func (s *Standalone) PageStarts(ctx context.Context, field *schema.Field) ([]int64, error) {
	return s.file.PageStarts(ctx, &s.contents, field)
}

// GlobalBuffers counts the buffers that belong to no column. The first holds the schema, and
// format 0.1 has none.
func (s *Standalone) GlobalBuffers() int { return len(s.file.globalTable) / 16 }

// GlobalBuffer returns read-only bytes. The schema's metadata usually says which buffer holds what.
func (s *Standalone) GlobalBuffer(ctx context.Context, i int) ([]byte, error) {
	return s.file.readListed(ctx, s.file.globalTable, i)
}

// Size is about the memory that the open file holds.
func (s *Standalone) Size() int {
	size := s.file.Size() + 1000*len(s.contents.FieldIDs)
	for key, value := range s.Metadata {
		size += len(key) + len(value)
	}
	return size
}

// describeBatches is describe for format 0.1.
func (f *File) describeBatches(ctx context.Context) (*description, error) {
	own, err := f.readOwnManifest(ctx)
	if err != nil {
		return nil, err
	}
	if len(own.GetFields()) == 0 {
		return nil, fault.Unsupported("a format 0.1 file without a schema of its own cannot be read alone")
	}
	fields, err := schema.Parse(own.GetFields(), schema.Options{NoBlobs: true})
	return &description{fields, own.GetSchemaMetadata(), f.batchStarts[len(f.batchStarts)-1]}, err
}
