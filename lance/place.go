package lance

import (
	"path"
	"regexp"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/store"
)

// Place names a value by the file that holds it, and not by a version. Files never change, so a
// place is the same in every version that has the value there, and good for as long as the file exists.
// It holds no absolute path. [Reader.OpenPlace] trusts it, so one that was handed out must be signed.
type Place struct {
	// File is a data file or a managed blob's file. It is relative to the table's folder, or to the
	// base path with the id Base.
	File   string
	InBase bool
	Base   uint32
	// Branch is the one whose manifests list the base paths. It is set only if they are needed.
	Branch string

	Placement Placement
	// SideFile is the number of the data file's side file, for a blob that is [Packed] or [Dedicated].
	SideFile uint32
	// Offset is 0 for a value that is found by its Cell. Size is 0 for one that is [External].
	Offset, Size int64
	// Cell finds a value that is [InColumn], which may have no bytes of its own in the file, or the
	// descriptor of one that is [External], whose URI must stay private.
	Cell Cell
}

// Cell is a value in the columns of a data file.
type Cell struct {
	// FileSize is the manifest's, which may be 0 or wrong. It saves a request to a remote store.
	FileSize int64
	Field    StoredField
	// Row counts the file's rows from 0. Element counts the row's values through all lists, nulls included.
	Row, Element int64
}

// StoredField is a field by where a data file stores it.
type StoredField struct {
	// Column and LastColumn are the field's column and the file's highest, as the manifest numbers
	// them. In format 0.1 they count the file's fields in the order of their ids.
	Column, LastColumn int32
	// IsMember says that the column is a packed struct's. Its member is found by id if the file has the
	// table's id for the struct, and otherwise by name.
	IsMember           bool
	StructID, MemberID int32
	MemberName         string
}

// HasCell reports whether the value is found by its Cell, and not by its Offset.
func (p *Place) HasCell() bool { return p.Placement == InColumn || p.Placement == External }

// Place gives the place of b, which is an element of column c in the row at an address. It reads nothing.
// For fixed-size binary, which has no descriptor, pass a Blob that is [InColumn] and has the value's size.
//
// It gives false for a value that only its version can name: chiefly, one in a file whose name is not
// random, since another table might use that name for other bytes.
func (t *Table) Place(c *Column, address uint64, element int, b Blob) (Place, bool) {
	at, listed := t.fragmentAt[uint32(address>>32)]
	if !listed || c.field == nil || len(t.fragments[at].files) == 0 {
		return Place{}, false
	}
	d := t.files[t.fragments[at].fileOf(c.field)]
	if c.Parent != nil && !d.contents.Holds(c.field) { // a field of a packed struct may not be listed
		d = t.files[t.fragments[at].fileOf(c.Parent.field)]
	}
	p, name := Place{Placement: b.Placement, Offset: b.Offset, Size: b.Size}, t.nameOf(d)
	fits := true
	switch {
	case b.Size == 0 && b.Placement != External: // its side file need not exist
		p = Place{Placement: InDataFile}
	case b.Placement == InDataFile:
		fits = b.Location == d.location
	case b.Placement == Packed, b.Placement == Dedicated:
		p.SideFile, fits = b.ID, store.Within(b.Location, strings.TrimSuffix(d.location, ".lance"))
	case b.Placement == Managed:
		name = t.nameFile(b.Location)
	default:
		p.Offset = 0
		p.Cell = Cell{FileSize: int64(d.message.GetSize()), Row: int64(uint32(address)), Element: int64(element)}
		p.Cell.Field, fits = d.storedField(c)
	}
	p.File, p.InBase, p.Base = name.relative, name.inBase, name.base
	if p.Placement == External {
		p.Size = 0
	}
	if p.InBase || p.Placement == External && b.ID != 0 {
		p.Branch = t.branch
	}
	return p, fits && name.relative != ""
}

func (d *dataFile) storedField(c *Column) (StoredField, bool) {
	if c.Parent == nil {
		leaf, ok := d.contents.Leaf(c.field, nil)
		return StoredField(leaf), ok
	}
	for above := c.Parent.Parent; above != nil; above = above.Parent {
		if above.field.IsPacked() {
			return StoredField{}, false
		}
	}
	leaf, ok := d.contents.Leaf(c.field, c.Parent.field)
	return StoredField(leaf), ok
}

// fileName is how a Place spells a file. The zero value says that it cannot.
type fileName struct {
	relative string
	inBase   bool
	base     uint32
}

func (t *Table) nameOf(d *dataFile) fileName {
	name := d.name.Load()
	if name == nil {
		name = new(t.nameFile(d.location))
		d.name.Store(name)
	}
	return *name
}

// randomName matches the names that Lance gives to files: 128 random bits, of which the first 24 are
// spelled in binary, or a random UUID.
var randomName = regexp.MustCompile(`^[01]{24}[0-9a-f]{26}\.|[0-9a-f]{8}-?[0-9a-f]{4}-?[47][0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}`)

// nameFile spells a location from the table's folder, or else from the nearest base path.
func (t *Table) nameFile(location string) (name fileName) {
	if !randomName.MatchString(path.Base(location)) {
		return name
	}
	below := func(dir string) string { return strings.TrimPrefix(location[len(dir):], "/") }
	if store.Within(location, t.root) {
		return fileName{relative: below(t.root)}
	}
	for _, described := range t.manifest.GetBasePaths() {
		dir := t.bases[described.GetId()].location
		if store.Within(location, dir) && (!name.inBase || len(below(dir)) < len(name.relative)) {
			name = fileName{below(dir), true, described.GetId()}
		}
	}
	return name
}
