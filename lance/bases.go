package lance

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// base is another folder that holds some of a table's files: the source of a clone, the parent of a
// branch, or more storage.
type base struct {
	location string
	// isTable says that files are in its data/, _deletions/ and _indices/, and not directly in it.
	isTable bool
}

// locate finds a file by its base and its path in a kind of folder. It returns "" for an unknown base.
func (t *Table) locate(baseID *uint32, folder, name string) string {
	b, ok := base{t.dir, true}, true
	if baseID != nil {
		b, ok = t.bases[*baseID]
	}
	if !ok {
		return ""
	}
	return b.join(folder, name)
}

func (b base) join(folder, name string) string {
	if b.isTable {
		name = folder + "/" + name
	}
	return store.Join(b.location, strings.TrimPrefix(name, "/"))
}

// resolveBases works out where each base is now. A manifest spells it as its writer did, perhaps
// relative to a working directory, and the table may have moved since. Its files have random
// names, so finding one in a candidate folder proves that it is the base.
func (t *Table) resolveBases(ctx context.Context) error {
	t.bases = make(map[uint32]base, len(t.manifest.GetBasePaths()))
	for _, described := range t.manifest.GetBasePaths() {
		candidates, fallback := t.baseCandidates(described)
		if len(candidates) > 1 {
			found, err := t.findBase(ctx, described, candidates)
			if err != nil {
				return err
			}
			if found != "" {
				fallback = found
			}
		}
		if fallback != "" {
			t.bases[described.GetId()] = base{fallback, described.GetIsTableRoot()}
		}
	}
	return nil
}

// baseCandidates lists the likely folders, best first, and the one to use if none proves right.
func (t *Table) baseCandidates(described *pb.BasePath) (candidates []string, fallback string) {
	spelled, beside := described.GetPath(), store.Join(t.root, "..")
	relative := !store.IsAbsolute(spelled)
	if fallback, _ = store.Clean(spelled); relative {
		candidates = append(candidates, fallback)
		fallback = store.Join(beside, spelled)
	}
	spelledTable, parentBranch := path.Clean(strings.ReplaceAll(spelled, `\`, "/")), ""
	if at := strings.LastIndex(spelledTable, "/tree/"); at >= 0 && !strings.HasSuffix(spelledTable, ".lance") {
		spelledTable, parentBranch = spelledTable[:at], spelledTable[at+1:]
	}
	name := store.Unescape(path.Base(spelledTable))
	candidates = slices.Concat([]string{fallback, store.Join(beside, path.Join(name, parentBranch))}, candidates)
	if t.branch != "" && described.GetIsTableRoot() {
		own := store.Join(t.root, parentBranch)
		if candidates = slices.Insert(candidates, 0, own); name == path.Base(t.root) || name == "." {
			fallback = own
		}
	}
	return slices.Compact(candidates), fallback
}

// findBase returns the first candidate that has a file of the base, or "".
func (t *Table) findBase(ctx context.Context, described *pb.BasePath, candidates []string) (string, error) {
	folder, name := t.anyFileOf(described.GetId())
	for _, candidate := range candidates {
		location := base{candidate, described.GetIsTableRoot()}.join(folder, name)
		if name == "" || !t.MayRead(location) {
			continue
		}
		_, err := t.reader.fs.Stat(ctx, location)
		if err == nil {
			return candidate, nil
		}
		if errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return "", err
		}
	}
	return "", nil
}

func (t *Table) anyFileOf(baseID uint32) (folder, name string) {
	for _, fragment := range t.manifest.GetFragments() {
		for _, file := range fragment.GetFiles() {
			if file.BaseId != nil && file.GetBaseId() == baseID {
				return "data", file.GetPath()
			}
		}
		if file := fragment.GetDeletionFile(); file != nil && file.Inline == nil && file.BaseId != nil && file.GetBaseId() == baseID {
			return "_deletions", deletionFileName(fragment)
		}
	}
	indices, _ := t.manifest.Indices()
	for _, index := range indices {
		if index.BaseId != nil && index.GetBaseId() == baseID && len(index.GetFiles()) > 0 {
			return "_indices", uuidOf(index) + "/" + index.GetFiles()[0].GetPath()
		}
	}
	return "", ""
}
