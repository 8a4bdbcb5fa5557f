package query

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/lance"
)

// A node's id is five parts, or seven for a row, joined by NUL, in unpadded URL-safe base64:
//
//	format   "1"
//	table    its name
//	branch   empty on main
//	pin      "v" (version), "t" (tag), "a" (asOf), or empty for the latest
//	value    of the pin
//	table version's fingerprint: its first 8 bytes, in hex
//	row's address
//
// The id of a row that has a key holds no version. Its five parts are the format, "2", the table, the branch, the
// key's columns as a JSON array, and its Tuple.
//
// Neither is signed, because it grants nothing that a query alone does not.
const (
	idFormat    = "1"
	keyIDFormat = "2"
	idSeparator = "\x00"
)

// NodeID is a decoded id.
type NodeID struct {
	Table string
	At    lance.At
	IsRow bool
	// A row is named by the Key in its KeyColumns, if it has them, or else by its Address.
	KeyColumns  []string
	Key         Tuple
	Address     uint64
	fingerprint string
}

// TableID is the id of a table, which needs no read.
func TableID(name string, at lance.At) string { return encodeID(tableID(name, at)) }

// RowIDs returns the function that gives the ids of the view's rows, by address.
func (v *View) RowIDs() func(address uint64) string {
	prefix := tableID(v.Table, lance.At{Branch: v.Branch, Version: v.Version}) + idSeparator + v.idFingerprint() + idSeparator
	return func(address uint64) string { return encodeID(prefix + strconv.FormatUint(address, 10)) }
}

// KeyIDs returns the function that gives the ids of the view's rows, by their values of some columns.
func (v *View) KeyIDs(columns []string) func(Tuple) string {
	names, _ := json.Marshal(columns) // strings always encode
	prefix := strings.Join([]string{keyIDFormat, v.Table, v.Branch, string(names), ""}, idSeparator)
	return func(key Tuple) string { return encodeID(prefix + string(key)) }
}

// IsOf reports whether v is of the very table that a row's id was made from, and not of a later one of its name.
func (id NodeID) IsOf(v *View) bool { return id.fingerprint == v.idFingerprint() }

func (v *View) idFingerprint() string { return hex.EncodeToString(v.Fingerprint[:8]) }

func encodeID(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func tableID(name string, at lance.At) string {
	var pin, value string
	switch {
	case at.Version != 0:
		pin, value = "v", strconv.FormatInt(at.Version, 10)
	case at.Tag != "":
		pin, value = "t", at.Tag
	case !at.AsOf.IsZero():
		pin, value = "a", at.AsOf.Format(time.RFC3339Nano)
	}
	return strings.Join([]string{idFormat, name, at.Branch, pin, value}, idSeparator)
}

// ParseNodeID decodes the id of a table or a row.
func ParseNodeID(text string) (NodeID, error) {
	malformed := errcode.New(errcode.BadInput, "id: this is not a node's id; pass the id of a Table or a Row exactly as it was returned")
	raw, err := base64.RawURLEncoding.DecodeString(text)
	parts := strings.Split(string(raw), idSeparator)
	if err != nil || len(parts) != 5 && len(parts) != 7 {
		return NodeID{}, malformed
	}
	id := NodeID{Table: parts[1], At: lance.At{Branch: parts[2]}, IsRow: len(parts) == 7}
	if parts[0] == keyIDFormat && !id.IsRow {
		id.IsRow, id.Key = true, Tuple(parts[4])
		if json.Unmarshal([]byte(parts[3]), &id.KeyColumns) != nil || len(id.KeyColumns) == 0 {
			return NodeID{}, malformed
		}
		return id, nil
	}
	switch parts[3] { // a value that does not parse fails the comparison below
	case "v":
		id.At.Version, _ = strconv.ParseInt(parts[4], 10, 64)
	case "t":
		id.At.Tag = parts[4]
	case "a":
		id.At.AsOf, _ = time.Parse(time.RFC3339Nano, parts[4])
	}
	if id.IsRow {
		id.fingerprint = parts[5]
		id.Address, err = strconv.ParseUint(parts[6], 10, 64)
	}
	if err != nil || tableID(id.Table, id.At) != strings.Join(parts[:5], idSeparator) || id.IsRow && id.At.Version < 1 {
		return NodeID{}, malformed
	}
	return id, nil
}
