package lance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lanceql/lanceql/lance/internal/checkpoint"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/filewriter"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// stagingFolder, which Lance does not look at, holds for each Replacement
//
//	<field id>-<identity>.stem                      the stem of the data file to be, under which the side files lie
//	<field id>-<identity>.<stem>.<time>-<random>    a checkpoint
const stagingFolder = "_staged"

// checkpointLifetime is a day less than the age at which Lance's clean-up removes side files that no version uses.
const checkpointLifetime = 6 * 24 * time.Hour

var stemForm = regexp.MustCompile(`^[01]{24}[0-9a-f]{26}$`)

func checkpointPrefix(column *pb.Field) string { return fmt.Sprintf("%d-", column.GetId()) }

func (r *Replacement) stagingLocation(suffix string) string {
	return r.table.root + "/" + stagingFolder + "/" + r.name + suffix
}

func (r *Replacement) newCheckpointLocation(stem string) string {
	return r.stagingLocation(fmt.Sprintf("%s.%016x-%s", stem, time.Now().UnixNano(), rand.Text()))
}

func (r *Replacement) readStem(ctx context.Context) (string, error) {
	stem, err := r.table.reader.fs.ReadAll(ctx, r.stagingLocation("stem"), 1<<10)
	if err == nil && !stemForm.Match(stem) {
		err = fault.Corrupt("the file %s/%sstem is damaged; remove it to start the fragment again", stagingFolder, r.name)
	}
	return string(stem), err
}

// chooseStem returns the stem that the first batch chose.
func (r *Replacement) chooseStem(ctx context.Context, to store.Writable) (string, error) {
	stem, err := r.readStem(ctx)
	if !errors.Is(err, ErrNotFound) {
		return stem, err
	}
	stem = newStem()
	if err = store.Put(ctx, to, r.stagingLocation("stem"), []byte(stem)); errors.Is(err, ErrExists) {
		return r.readStem(ctx)
	}
	return stem, err
}

type stagedFiles struct {
	stem string
	// checkpoints are the usable ones, oldest first.
	checkpoints []stagedBatch
	// spent are the files to remove after the commit: all of this Replacement's, and the expired checkpoints of any.
	spent []string
}

type stagedBatch struct {
	store.Info
	checkpoint.Header
}

// listStaged leaves out a checkpoint that is too old, or has lost a side file. Its rows then count as not staged.
func (r *Replacement) listStaged(ctx context.Context) (staged *stagedFiles, err error) {
	fs, root := r.table.reader.fs, r.table.root
	staged = &stagedFiles{}
	if staged.stem, err = r.readStem(ctx); errors.Is(err, ErrNotFound) {
		return staged, nil
	} else if err != nil {
		return nil, err
	}
	for info, err := range fs.List(ctx, root+"/"+stagingFolder, false) {
		if err != nil {
			return nil, err
		}
		name, expired := path.Base(info.Location), time.Since(info.Modified) > checkpointLifetime
		if !info.IsDir && (strings.HasPrefix(name, r.name) || expired && !strings.HasSuffix(name, ".stem")) {
			staged.spent = append(staged.spent, info.Location)
		}
		if !expired && strings.HasPrefix(name, r.name+staged.stem+".") {
			staged.checkpoints = append(staged.checkpoints, stagedBatch{Info: info})
		}
	}
	sideFiles := map[string]bool{}
	for info, err := range fs.ListNames(ctx, sideFolder(root, staged.stem)) {
		if err != nil {
			return nil, err
		}
		sideFiles[path.Base(info.Location)] = true
	}
	err = fault.InParallel(ctx, len(staged.checkpoints), min(r.table.workers(), 16), func(ctx context.Context, i int) error {
		c := &staged.checkpoints[i]
		file, err := fs.Open(ctx, c.Location, 0, -1)
		if err == nil {
			c.Header, err = checkpoint.ReadHeader(file, c.Size)
			_ = file.Close()
		}
		return inCheckpoint(c.Location, err)
	})
	staged.checkpoints = slices.DeleteFunc(staged.checkpoints, func(c stagedBatch) bool {
		return slices.ContainsFunc(c.SideFiles, func(id uint32) bool { return !sideFiles[filewriter.SideFileName(id)] }) ||
			slices.ContainsFunc(c.Positions, func(position uint32) bool { return int64(position) >= r.fragment.rows })
	})
	return staged, err
}

func inCheckpoint(location string, err error) error {
	switch err = store.Classify(err); {
	case errors.Is(err, ErrNotFound):
		return fault.Conflict("another writer committed or removed the staged rows")
	case errors.Is(err, ErrCorrupt):
		return fmt.Errorf("%w; remove %s/%s to stage its rows again", err, stagingFolder, path.Base(location))
	}
	return err
}

// removeCheckpoints removes what was staged under the ids of some fields.
func (w *Writer) removeCheckpoints(ctx context.Context, from store.Writable, root string, fields []*pb.Field) {
	var locations []string
	for info, err := range w.reader.fs.ListNames(ctx, root+"/"+stagingFolder) {
		name := path.Base(info.Location)
		if err == nil && slices.ContainsFunc(fields, func(field *pb.Field) bool { return strings.HasPrefix(name, checkpointPrefix(field)) }) {
			locations = append(locations, info.Location)
		}
	}
	removeAll(ctx, from, locations...)
}
