package aggregate

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lanceql/lanceql/internal/cost"
	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/scan"
	"github.com/lanceql/lanceql/lance"
)

// Grouping is exact, scans once, and takes bounded memory however many groups there are:
//
//  1. Each worker of the scan has a grouper, which numbers the keys that it meets and keeps a state for each.
//  2. A grouper that is full writes its groups out as runs, which are divided into partitions by the hash of the key.
//     Runs stay in memory while there is room, and then go to a temporary file.
//  3. Each partition is merged by itself, and only the largest of its groups are kept.

const maxKeys, maxMeasures = 16, 256

// Function is what a Measure computes.
type Function uint8

// The functions. They treat values as a Summary does.
const (
	Sum Function = iota
	Mean
	Min
	Max
)

// Functions has each Function under its name.
var Functions = map[string]Function{"sum": Sum, "mean": Mean, "min": Min, "max": Max}

func (f Function) String() string { return [...]string{"sum", "mean", "min", "max"}[f] }

// Measure is a figure that is computed for each group.
type Measure struct {
	Function Function
	// Column is a column's path or a SQL expression.
	Column string
}

// stored is the measure whose state serves m.
func (m Measure) stored() Measure {
	if m.Function == Mean {
		m.Function = Sum
	}
	return m
}

// Request says how to group rows, and which groups to return.
type Request struct {
	// GroupBy has columns' paths or SQL expressions. With none, all rows are one group.
	GroupBy []string
	// Measures may repeat. A Group knows no others.
	Measures []Measure
	// MinCount leaves out the groups of fewer rows.
	MinCount int64
	First    int
}

// Aggregation is the largest groups, and among those of one size the least keys first, with nulls last.
type Aggregation struct {
	// GroupCount is of all the groups that have MinCount rows.
	GroupCount int64
	Groups     []*Group
}

// Group is the rows that share a key.
type Group struct {
	// Key has a value for each of GroupBy, written as cells are.
	Key   []json.RawMessage
	Count int64

	grouping *Grouping
	states   [][]byte // by measure
}

// Sum is nil if the group has no finite value.
func (g *Group) Sum(column string) (*float64, error) {
	state, _, err := g.state(Measure{Sum, column})
	if err != nil {
		return nil, err
	}
	return decodeSum(state).dividedBy(1), nil
}

// Mean is nil if the group has no finite value.
func (g *Group) Mean(column string) (*float64, error) {
	state, _, err := g.state(Measure{Mean, column})
	if err != nil {
		return nil, err
	}
	s := decodeSum(state)
	return s.dividedBy(s.count), nil
}

// Min is written as a cell is. It is nil if the group has no value but NaN.
func (g *Group) Min(column string) (json.RawMessage, error) { return g.extreme(Measure{Min, column}) }

// Max is the counterpart of Min.
func (g *Group) Max(column string) (json.RawMessage, error) { return g.extreme(Measure{Max, column}) }

func (g *Group) extreme(m Measure) (json.RawMessage, error) {
	state, of, err := g.state(m)
	if err != nil {
		return nil, err
	}
	return of.partJSON(state)
}

func (g *Group) state(m Measure) ([]byte, *operand, error) {
	place, known := g.grouping.places[m.stored()]
	if !known {
		return nil, nil, fmt.Errorf("the %s of %q is not among the request's measures", m.Function, m.Column)
	}
	return g.states[place], g.grouping.measured[g.grouping.measures[place].operand], nil
}

// Grouping is a Request that has been checked against a table.
type Grouping struct {
	Request
	budget budget

	columns        []*lance.Column // what the operands read
	keys, measured []*operand
	measures       []measure
	places         map[Measure]int // in measures
}

// measure applies a function to one of Grouping.measured.
type measure struct {
	function Function
	operand  int
}

// budget is the memory of one grouping, in bytes.
type budget struct {
	// table is for the groups of one worker, and cachedTable for those of a worker that finds few repeats.
	table, cachedTable int64
	// run is about the size of one run, and runs is for all those that stay in memory.
	run, runs int64
}

func defaultBudget() budget {
	return budget{table: max(32<<20/int64(scan.Workers()), 2<<20), cachedTable: 512 << 10, run: 2 << 20, runs: 16 << 20}
}

// Compile checks a request without reading a row. maxDepth is how deep an expression may nest.
func Compile(t *lance.Table, r Request, maxDepth int) (*Grouping, error) {
	switch {
	case r.MinCount < 0:
		return nil, errcode.New(errcode.BadInput, "minCount must not be negative")
	case len(r.GroupBy) > maxKeys:
		return nil, errcode.New(errcode.LimitExceeded, "groupBy has %d keys, and may have at most %d", len(r.GroupBy), maxKeys)
	}
	g := &Grouping{Request: r, budget: defaultBudget(), places: map[Measure]int{}}
	for _, text := range r.GroupBy {
		key, err := g.compileOperand(t, "groupBy", text, false, maxDepth)
		if err != nil {
			return nil, err
		}
		g.keys = append(g.keys, key)
	}
	operands := map[string]int{}
	for _, m := range r.Measures {
		if _, known := g.places[m.stored()]; known {
			continue
		}
		if len(g.measures) == maxMeasures {
			return nil, errcode.New(errcode.LimitExceeded, "an aggregate may select at most %d sums, minima and maxima", maxMeasures)
		}
		place, known := operands[m.Column]
		if !known {
			o, err := g.compileOperand(t, m.Function.String(), m.Column, true, maxDepth)
			if err != nil {
				return nil, err
			}
			place, operands[m.Column], g.measured = len(g.measured), len(g.measured), append(g.measured, o)
		}
		if err := g.measured[place].check(m); err != nil {
			return nil, err
		}
		g.places[m.stored()], g.measures = len(g.measures), append(g.measures, measure{m.stored().Function, place})
	}
	return g, nil
}

// Run groups the rows, which must be of the table that the request was compiled for.
func (g *Grouping) Run(ctx context.Context, rows scan.Selection) (*Aggregation, error) {
	largest, groupCount, err := g.largest(ctx, rows)
	if err != nil {
		return nil, err
	}
	if len(g.keys) == 0 && groupCount == 0 && g.MinCount == 0 { // as in SQL, no rows are a group too
		empty := g.newStates()
		empty.grow(1)
		largest, groupCount = []record{{states: empty.appendTo(nil, 0)}}[:min(1, g.First)], 1
	}
	result := &Aggregation{GroupCount: groupCount, Groups: make([]*Group, len(largest))}
	for i, r := range largest {
		const textPerByte = 3 // the record, and its JSON
		if err := cost.Reserve(ctx, textPerByte*r.size()); err != nil {
			return nil, err
		}
		if result.Groups[i], err = g.group(r); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (g *Grouping) largest(ctx context.Context, rows scan.Selection) (_ []record, groupCount int64, err error) {
	if len(g.keys)+len(g.measures) == 0 {
		count, err := rows.Count(ctx)
		if err != nil || count < g.MinCount {
			return nil, 0, err
		}
		return []record{{count: count}}[:min(1, g.First)], 1, nil
	}
	ctx, release := cost.Scope(ctx)
	defer release()
	runs := &runStore{room: g.budget.runs, reserve: lance.MeterOf(ctx).Reserve}
	defer runs.close()
	if err := g.scan(ctx, rows, runs); err != nil {
		return nil, 0, err
	}
	return g.merge(ctx, runs)
}

func (g *Grouping) group(r record) (_ *Group, err error) {
	group := &Group{Key: make([]json.RawMessage, len(g.keys)), Count: r.count, grouping: g, states: make([][]byte, len(g.measures))}
	for i := range group.states {
		group.states[i], r.states = cutPart(r.states)
	}
	for i, key := range g.keys {
		var part []byte
		part, r.key = cutPart(r.key)
		if group.Key[i], err = key.partJSON(part); err != nil {
			return nil, err
		}
	}
	return group, nil
}
