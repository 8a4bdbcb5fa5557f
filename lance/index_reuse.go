package lance

import (
	"context"
	"math"
	"slices"

	"github.com/lanceql/lanceql/internal/base/bitmap"
	"github.com/lanceql/lanceql/lance/internal/fault"
	"github.com/lanceql/lanceql/lance/internal/manifest"
	"github.com/lanceql/lanceql/lance/internal/pb"
	"github.com/lanceql/lanceql/lance/internal/rowids"
	"github.com/lanceql/lanceql/lance/internal/store"
)

// fragmentReuse says where compactions moved the rows that indices still name by their old addresses.
// The nil one moves nothing.
type fragmentReuse struct {
	groups []*pb.FragmentReuse_Group // oldest first
	moves  []rowids.Map              // one for each compaction
	// made has the fragments that the compactions wrote. Of those that have left the table in some other way,
	// firstLost is the lowest, and lostVersion the latest version that was compacted into one, or 0.
	made                   map[uint64]bool
	firstLost, lostVersion uint64
}

const fragmentReuseName = "__lance_frag_reuse"

// maxMovedRuns bounds the runs of neighbouring rows in a fragment reuse index, and so its memory.
const maxMovedRuns = 4 << 20

func (t *Table) loadFragmentReuse(ctx context.Context, described []*pb.Index) (*fragmentReuse, error) {
	at := slices.IndexFunc(described, func(message *pb.Index) bool { return message.GetName() == fragmentReuseName })
	if at < 0 {
		return nil, nil
	}
	history, err := t.readReuseHistory(ctx, described[at])
	if err != nil {
		return nil, err
	}
	compactions := history.GetCompactions()
	for _, transition := range history.GetTransitions() {
		if transition.GetOrdered() == nil {
			return nil, fault.Unsupported("a rewrite that changed the order of rows is not supported")
		}
		compactions = append(compactions, &pb.FragmentReuse_Compaction{Groups: []*pb.FragmentReuse_Group{
			{Kept: transition.GetOrdered().GetKept(), Sources: transition.GetSources(), Destinations: transition.GetDestinations()},
		}})
	}
	reuse, room := &fragmentReuse{moves: make([]rowids.Map, len(compactions))}, maxMovedRuns
	compacted := map[uint64]bool{}
	for i, compaction := range compactions {
		for _, group := range compaction.GetGroups() {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			for _, source := range group.GetSources() {
				compacted[source.GetId()] = true
			}
			// The moves are applied in their order, which must be the order in which they happened.
			if slices.ContainsFunc(group.GetDestinations(), func(d *pb.FragmentReuse_Digest) bool { return compacted[d.GetId()] }) {
				return nil, errMoves
			}
			if err := addMoves(&reuse.moves[i], group, &room); err != nil {
				return nil, err
			}
		}
		if reuse.groups = append(reuse.groups, compaction.GetGroups()...); !reuse.moves[i].Sort() {
			return nil, errMoves
		}
	}
	if t.writerRelease() < 15 {
		reuse.findLost(t, compactions, compacted)
	}
	return reuse, nil
}

func (r *fragmentReuse) findLost(t *Table, compactions []*pb.FragmentReuse_Compaction, compacted map[uint64]bool) {
	r.made, r.firstLost = map[uint64]bool{}, math.MaxUint64
	for _, compaction := range compactions {
		for _, group := range compaction.GetGroups() {
			for _, destination := range group.GetDestinations() {
				id := destination.GetId()
				r.made[id] = true
				if _, isLive := t.fragmentAt[uint32(id)]; !isLive && !compacted[id] {
					r.firstLost, r.lostVersion = min(r.firstLost, id), max(r.lostVersion, compaction.GetTableVersion())
				}
			}
		}
	}
}

// check refuses a segment that an ordinary compaction rewrote while it still awaited a deferred one's moves. Lance 15
// allows no such compaction. Earlier releases list its new fragments for the segment, and leave it without their rows.
// A sound segment looks the same if new rows were merged into it and a compacted fragment was deleted.
func (r *fragmentReuse) check(segment *pb.Index, fragments []uint32) error {
	if r != nil && r.lostVersion > 0 && segment.GetTableVersion() <= r.lostVersion &&
		slices.ContainsFunc(fragments, func(id uint32) bool { return uint64(id) > r.firstLost && !r.made[uint64(id)] }) {
		return fault.Unsupported("it seems to have been compacted while it awaited a deferred remapping, in which old writers lost its rows; create it again")
	}
	return nil
}

var errMoves = fault.Corrupt("its old and new fragments do not add up")

func (t *Table) readReuseHistory(ctx context.Context, message *pb.Index) (*pb.FragmentReuse_History, error) {
	if version := message.GetFormatVersion(); version > 1 {
		return nil, fault.Unsupported("version %d is not supported", version)
	}
	var details pb.FragmentReuse
	if err := pb.Decode(message.GetDetails().GetValue(), &details); err != nil {
		return nil, err
	}
	external := details.GetExternal()
	switch {
	case details.GetInline() != nil:
		return details.GetInline(), nil
	case external == nil || external.GetSize() > manifest.MaxSize || external.GetOffset() > manifest.MaxSize:
		return nil, fault.Corrupt("it does not say where its content is")
	}
	location := t.locate(message.BaseId, "_indices", uuidOf(message)+"/"+external.GetPath())
	if err := t.checkAllowed(location); err != nil {
		return nil, err
	}
	data, err := t.reader.fs.ReadAll(ctx, location, manifest.MaxSize)
	if err != nil {
		return nil, err
	}
	part := store.Range{Offset: int64(external.GetOffset()), Length: int64(external.GetSize())}
	if part.End() > int64(len(data)) {
		return nil, fault.Corrupt("its file is shorter than the manifest says")
	}
	var history pb.FragmentReuse_History
	return &history, pb.Decode(part.In(data, 0), &history)
}

// addMoves deals the rows that a compaction kept, in the order of its sources, out to its destinations.
func addMoves(moves *rowids.Map, group *pb.FragmentReuse_Group, room *int) error {
	kept, err := bitmap.ParseTree(group.GetKept())
	if err != nil {
		return fault.Corrupt("%v", err)
	}
	destinations, filled := group.GetDestinations(), uint64(0)
	for _, source := range group.GetSources() {
		for start, end := range kept.Under(source.GetId()).Runs {
			if *room--; *room < 0 {
				return fault.Unsupported("more than %d runs of moved rows are not supported", maxMovedRuns)
			}
			for start < end {
				if len(destinations) == 0 || destinations[0].GetId() > math.MaxUint32 || destinations[0].GetPhysicalRows() > math.MaxUint32 {
					return errMoves
				}
				count := min(end-start, destinations[0].GetPhysicalRows()-filled)
				moves.Add(source.GetId()<<32|start, destinations[0].GetId()<<32|filled, count)
				if start, filled = start+count, filled+count; filled == destinations[0].GetPhysicalRows() {
					destinations, filled = destinations[1:], 0
				}
			}
		}
	}
	if len(destinations) > 0 {
		return errMoves
	}
	return nil
}

// follow turns the fragments that a manifest lists for a segment into those that hold their rows now. A
// fragment that was made from listed and unlisted ones is not covered, even if it is listed itself.
func (r *fragmentReuse) follow(ids []uint32) []uint32 {
	if r == nil {
		return ids
	}
	covered := make(map[uint64]bool, len(ids))
	for _, id := range ids {
		covered[uint64(id)] = true
	}
	for _, group := range r.groups {
		listed := 0
		for _, source := range group.GetSources() {
			if covered[source.GetId()] {
				listed++
			}
			delete(covered, source.GetId())
		}
		for _, destination := range group.GetDestinations() {
			if listed > 0 {
				covered[destination.GetId()] = listed == len(group.GetSources())
			}
		}
	}
	ids = nil
	for id, is := range covered {
		if is {
			ids = append(ids, uint32(id))
		}
	}
	slices.Sort(ids)
	return ids
}

// move brings addresses up to date. That of a row which a compaction dropped stays in a fragment that is gone.
func (r *fragmentReuse) move(addresses []uint64) {
	for i := 0; r != nil && i < len(r.moves); i++ {
		r.moves[i].Apply(addresses, nil)
	}
}

func (r *fragmentReuse) size() (size int) {
	if r == nil {
		return 0
	}
	for i := range r.moves {
		size += r.moves[i].Size()
	}
	for _, group := range r.groups {
		size += len(group.GetKept()) + 100*(len(group.GetSources())+len(group.GetDestinations()))
	}
	return size + 32*len(r.made)
}
