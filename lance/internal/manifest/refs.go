package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// Tags and branches are JSON files in _refs/tags and _refs/branches, named after them with "/"
// percent-encoded. A branch keeps its own manifests under tree/<name>.

// Tag is where a tag points.
type Tag struct {
	Branch  string `json:"branch"`
	Version int64  `json:"version"`
}

const maxRefSize = 1 << 20

func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\\\x00")
}

// BranchName gives the main line the name "", however it was spelled.
func BranchName(typed string) string {
	if typed == "main" {
		return ""
	}
	return typed
}

// BranchDir returns the folder of a branch's manifests.
func BranchDir(root, branch string) (string, error) {
	if branch == "" {
		return root, nil
	}
	for part := range strings.SplitSeq(branch, "/") {
		if !isPlainName(part) {
			return "", fault.New(fault.ErrInvalid, "%q cannot be the name of a branch", branch)
		}
	}
	return root + "/tree/" + branch, nil
}

// Tag reads one tag.
func (f Finder) Tag(ctx context.Context, root, name string) (tag Tag, err error) {
	if !isPlainName(name) {
		return tag, fault.New(fault.ErrInvalid, "%q cannot be the name of a tag", name)
	}
	data, err := f.FS.ReadAll(ctx, root+"/_refs/tags/"+name+".json", maxRefSize)
	if errors.Is(err, fault.ErrNotFound) {
		return tag, fault.New(fault.ErrNotFound, "it has no tag %q", name)
	}
	if err == nil && (json.Unmarshal(data, &tag) != nil || tag.Version <= 0) {
		err = fault.Corrupt("it is not a tag's JSON")
	}
	if err != nil {
		return tag, fmt.Errorf("file _refs/tags/%s.json: %w", name, err)
	}
	tag.Branch = BranchName(tag.Branch)
	return tag, nil
}

// RefNames lists the "tags" or the "branches", sorted.
func (f Finder) RefNames(ctx context.Context, root, kind string) ([]string, error) {
	var names []string
	for info, err := range f.FS.ListNames(ctx, root+"/_refs/"+kind) {
		if err != nil {
			return nil, err
		}
		if name, ok := strings.CutSuffix(path.Base(info.Location), ".json"); ok && !strings.HasPrefix(name, ".") {
			names = append(names, store.Unescape(name))
		}
	}
	slices.Sort(names)
	return names, nil
}
