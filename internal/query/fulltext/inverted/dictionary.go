package inverted

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"

	"github.com/lanceql/lanceql/internal/query/index"
)

// dictionary maps terms to their numbers. It is a finite state transducer as the Rust crate fst writes it:
//
//	u64 version (3) | u64 type | nodes | u64 count of keys | u64 address of the root | u32 masked CRC-32C of the rest
//
// A term's bytes spell a path from the root to a final node, and its number is the sum of the outputs on the way.
// A node's address is that of its last byte, and it is read downwards from there. The top bits of that byte give its form:
//
//	11iiiiii                                      one transition, with no output, to the node just below
//	10iiiiii  sizes  distance  output             one transition
//	0fnnnnnn  sizes  inputs  distances  outputs   n transitions; if f is set the node is final, and its own output comes last
//
// i is the input's place in commonInputs, counted from 1. Where i or n is 0, the value is in the next byte. The halves
// of sizes are the bytes in a distance and in an output. More than 32 inputs follow a table of 256 bytes, which only
// speeds up their search. A distance leads down from the node's lowest byte, and 0 means a final node with no transitions.
type dictionary struct {
	nodes []byte
	root  int
}

const (
	dictionaryVersion = 3
	dictionaryHeader  = 16
	dictionaryFooter  = 20
	commonInputs      = "te/oasripcnw.hlm-du012g=:bf3y5&_4v9678k%?xCDASFIBEjPTzRNM+LOqHG"
)

var errDictionary = index.Damaged("its dictionary of terms is not valid")

func newDictionary(data []byte) (*dictionary, error) {
	if len(data) < dictionaryHeader+dictionaryFooter {
		return nil, errDictionary
	}
	if version := binary.LittleEndian.Uint64(data); version != dictionaryVersion {
		return nil, index.Unsupported("its dictionary of terms has version %d, and only %d is supported", version, dictionaryVersion)
	}
	end := len(data) - dictionaryFooter
	root, sum := binary.LittleEndian.Uint64(data[end+8:]), binary.LittleEndian.Uint32(data[end+16:])
	const mask = 0xa282ead8
	if root >= uint64(end) || bits.RotateLeft32(crc32.Checksum(data[:end+16], crc32.MakeTable(crc32.Castagnoli)), -15)+mask != sum {
		return nil, errDictionary
	}
	return &dictionary{data[:end], int(root)}, nil
}

// node has its transitions in ascending order of input.
type node struct {
	final       bool
	finalOutput uint64
	transitions []transition
}

type transition struct {
	input  byte
	output uint64
	target int
}

// downReader reads a node from its last byte towards its first. A read outside the nodes sets failed.
type downReader struct {
	data   []byte // what is still unread
	failed bool
}

func (r *downReader) number(size int) (value uint64) {
	if size > len(r.data) {
		r.failed = true
		return 0
	}
	for range size {
		value = value<<8 | uint64(r.data[len(r.data)-1])
		r.data = r.data[:len(r.data)-1]
	}
	return value
}

// node decodes a node, reusing the memory of transitions. Every target lies below the node, so no path is a loop.
func (d *dictionary) node(address int, transitions []transition) (node, error) {
	n := node{final: address == 0, transitions: transitions[:0]}
	if address == 0 {
		return n, nil
	}
	r := downReader{data: d.nodes[:address+1]}
	state := r.number(1)
	form, low := state>>6, int(state&0x3f)
	if low == 0 {
		low = int(r.number(1))
		if form < 2 && low == 1 { // a count of 1 would have fitted in the state
			low = 256
		}
	} else if form >= 2 {
		low = int(commonInputs[low-1])
	}
	if form == 3 {
		n.transitions = append(n.transitions, transition{input: byte(low), target: len(r.data) - 1})
		if len(r.data) <= dictionaryHeader {
			return n, errDictionary
		}
		return n, nil
	}
	sizes := int(r.number(1))
	if form == 2 {
		n.transitions = append(n.transitions, transition{input: byte(low)})
	} else {
		if low > 32 {
			r.number(256)
		}
		for range low {
			n.transitions = append(n.transitions, transition{input: byte(r.number(1))})
		}
	}
	for i := range n.transitions {
		n.transitions[i].target = int(min(r.number(sizes>>4), uint64(address)))
	}
	for i := range n.transitions {
		n.transitions[i].output = r.number(sizes & 15)
	}
	if n.final = form == 1; n.final {
		n.finalOutput = r.number(sizes & 15)
	}
	for i, t := range n.transitions {
		if t.target != 0 {
			n.transitions[i].target = len(r.data) - t.target
			r.failed = r.failed || n.transitions[i].target < dictionaryHeader
		}
	}
	if r.failed {
		return n, errDictionary
	}
	return n, nil
}

// follow returns the transition in which the path of text ends, with all the outputs up to there.
func (d *dictionary) follow(text string) (end transition, found bool, err error) {
	var n node
	end.target = d.root
path:
	for i := range len(text) {
		if n, err = d.node(end.target, n.transitions); err != nil {
			return end, false, err
		}
		for _, t := range n.transitions {
			if t.input == text[i] {
				end = transition{t.input, end.output + t.output, t.target}
				continue path
			}
		}
		return end, false, nil
	}
	return end, true, nil
}

// appendTerm appends a term's number, if it has one.
func (d *dictionary) appendTerm(numbers []uint64, term string) ([]uint64, error) {
	end, found, err := d.follow(term)
	if !found {
		return numbers, err
	}
	n, err := d.node(end.target, nil)
	if n.final {
		numbers = append(numbers, end.output+n.finalOutput)
	}
	return numbers, err
}

// appendStartingWith appends the numbers of the terms that start with prefix, or fails with ErrTooManyTerms.
func (d *dictionary) appendStartingWith(numbers []uint64, prefix string, limit int) ([]uint64, error) {
	start, found, err := d.follow(prefix)
	if !found {
		return numbers, err
	}
	var n node
	// Terms can be very long, and a damaged dictionary can have any number of paths that end in none.
	steps := 256 * limit
	for pending := []transition{start}; len(pending) > 0; {
		at := pending[len(pending)-1]
		if n, err = d.node(at.target, n.transitions); err != nil {
			return nil, err
		}
		if pending = pending[:len(pending)-1]; n.final {
			numbers = append(numbers, at.output+n.finalOutput)
		}
		for _, t := range n.transitions {
			pending = append(pending, transition{t.input, at.output + t.output, t.target})
		}
		if steps--; steps == 0 || len(numbers)+len(pending) > limit {
			return nil, ErrTooManyTerms
		}
	}
	return numbers, nil
}
