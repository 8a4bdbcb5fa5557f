package response

import (
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// maxFileNameBytes is what common file systems take.
const maxFileNameBytes = 255

func givenFileName(a arguments) (string, error) {
	name, given := a["filename"].(string)
	switch {
	case given && strings.Trim(name, ". ") == "":
		return "", errcode.New(errcode.BadInput, "filename %q names no file; omit it for the usual name", name[:min(len(name), 20)])
	case len(name) > maxFileNameBytes:
		return "", errcode.New(errcode.BadInput, "filename has %d bytes, and may have at most %d", len(name), maxFileNameBytes)
	}
	return name, nil
}

// compileStoredPath reads the path beside a value of Hugging Face's struct<bytes, path>. It is nil for any other column.
func (b *blobField) compileStoredPath() func(*blobValue) (string, error) {
	if b.column.Name != "bytes" || b.column.Parent == nil {
		return nil
	}
	siblings := b.column.Parent.Children
	at := slices.IndexFunc(siblings, func(c *lance.Column) bool {
		return c.Name == "path" && (c.Type.ID() == arrow.STRING || c.Type.ID() == arrow.LARGE_STRING)
	})
	if at < 0 {
		return nil
	}
	slot := b.set.need(siblings[at])
	return func(v *blobValue) (string, error) {
		values, i, err := b.set.cell(slot, v.row)
		if err != nil {
			return "", err
		}
		values, from, to := cell.Elements(values, i)
		paths, ok := values.(interface{ Value(int) string })
		if i = from + v.element; !ok || i >= to || values.IsNull(i) {
			return "", nil
		}
		return paths.Value(i), nil
	}
}

// fileNameOf is the last part of a stored path, whose folders are those of the table's writer, and stay private.
// It is "" for a path that ends in no name.
func fileNameOf(stored string) (name string, lacksExtension bool) {
	const maxExtensionBytes = 16
	name, _, _ = strings.Cut(stored, "::") // as in "zip://cat.jpg::https://host/pets.zip"
	if strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://") {
		name, _, _ = strings.Cut(name, "?")
	}
	name = strings.Trim(name[strings.LastIndexAny(name, `/\`)+1:], ". ")
	extension := path.Ext(name)
	if len(extension) > maxExtensionBytes {
		extension = ""
	}
	stem := name[:min(len(name)-len(extension), maxFileNameBytes-maxExtensionBytes)]
	return strings.ToValidUTF8(stem+extension, ""), extension == ""
}
