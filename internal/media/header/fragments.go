package header

import "bytes"

// span is the time that a track covers in the fragments read so far, in its own ticks.
type span struct{ start, end int64 }

// fragmentsDuration runs from the start of the first fragment to the end of the last. A fragment is a `moof` box and its
// `mdat`. Those between are passed over where the last can be found directly.
func (m *movie) fragmentsDuration() float64 {
	spans := map[*track]span{}
	for _, t := range m.tracks {
		if t.ticks > 0 {
			spans[t] = span{0, t.ticks}
		}
	}
	rest := m.source.file().after(m.end)
	first := rest.find("moof")
	if first.exists() {
		if m.addFragment(first, spans) {
			rest.start = max(m.lateFragment(), first.end)
		} else {
			rest.start = first.end // Without times of their own, all fragments must be added up.
		}
	}
	parsedTo := rest.start
	for b := range rest.children() {
		if parsedTo = b.end; b.kind == "moof" {
			m.addFragment(b, spans)
		}
	}
	if m.source.exhausted || parsedTo != m.source.total {
		return 0
	}
	var longest float64
	for t, covered := range spans {
		longest = max(longest, float64(covered.end-covered.start)/float64(t.perSecond))
	}
	return longest
}

// lateFragment gives the offset of one of the last fragments, or 0.
func (m *movie) lateFragment() int64 {
	s := m.source
	// The last 16 bytes of an indexed file are `mfro`, which ends with the size of the `mfra` that holds it.
	tail := s.fields(max(s.total-windowBytes, 0), windowBytes)
	if tail.skip(len(tail.rest) - 12); string(tail.take(4)) == "mfro" {
		return lastIndexed(s.file().after(max(s.total-tail.skip(4).big(4), 0)).find("mfra"))
	}
	// A recorder's stream has no index. Its fragments are short, so one may start near the end.
	for _, length := range []int64{64 << 10, 1 << 20} {
		start := max(s.total-length, m.end)
		tail := s.upTo(start, length)
		if i := bytes.LastIndex(tail, []byte("moof\x00\x00\x00\x10mfhd")); i >= 4 {
			return start + int64(i) - 4
		}
	}
	return 0
}

// lastIndexed gives the earliest fragment that is the last of some track. Each `tfra` is
// `id:u32 lengths:u32 count:u32`, and entries of `time offset` and three numbers whose sizes less 1 are in lengths.
func lastIndexed(mfra box) (earliest int64) {
	for b := range mfra.children() {
		f, timeBytes := b.timed(16)
		lengths, count := f.skip(4).big(4), f.big(4)
		if b.kind != "tfra" || count == 0 {
			continue
		}
		entryBytes := 2*int64(timeBytes) + lengths>>4&3 + lengths>>2&3 + lengths&3 + 3
		offset := b.after(16 + (count-1)*entryBytes).fields(entryBytes).skip(timeBytes).big(timeBytes)
		if earliest == 0 || offset < earliest {
			earliest = offset
		}
	}
	return earliest
}

// addFragment extends the spans, and reports whether each track's part says when it starts.
//
//	tfhd  id:u32 [base_offset:8] [description:4] [sample_duration:u32]      by flags 1, 2 and 8
//	tfdt  start
func (m *movie) addFragment(moof box, spans map[*track]span) (timed bool) {
	timed = true
	for traf := range moof.children() {
		if traf.kind != "traf" {
			continue
		}
		tfhd, _, flags := traf.find("tfhd").versioned(24)
		t := m.tracks[tfhd.big(4)]
		if t == nil {
			continue
		}
		sampleTicks := t.sampleTicks
		if flags&8 != 0 {
			sampleTicks = tfhd.skip(int(8*(flags&1) + 2*(flags&2))).big(4)
		}
		covered, seen := spans[t]
		timedPart := false
		for b := range traf.children() {
			switch b.kind {
			case "tfdt":
				f, timeBytes := b.timed(12)
				if covered.end, timedPart = f.big(timeBytes), true; !seen {
					covered.start = covered.end
				}
			case "trun":
				covered.end += runTicks(b, sampleTicks)
			}
		}
		spans[t], timed = covered, timed && timedPart
	}
	return timed
}

// runTicks reads `count:u32 [offset:4] [first_flags:4]`, by flags 1 and 4. Each sample then has 4 bytes for each of
// the flags 0x100 (its duration) to 0x800.
func runTicks(trun box, sampleTicks int64) (ticks int64) {
	f, _, flags := trun.versioned(8)
	count := f.big(4)
	if flags&0x100 == 0 {
		return count * sampleTicks
	}
	others := 4 * (flags>>9&1 + flags>>10&1 + flags>>11&1)
	for f = trun.after(8 + 4*(flags&1) + flags&4).fields(count * (4 + others)); len(f.rest) > 0; f.skip(int(others)) {
		ticks += f.big(4)
	}
	return ticks
}
