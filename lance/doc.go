// Package lance reads Lance and LanceDB tables in pure Go, and returns Apache Arrow arrays.
//
// A [Reader] opens a [Table], which is one immutable version. [Table.Take] fetches rows by id,
// address or offset, and reads only the chunks that hold them; [Table.Scan] streams them in order.
// A blob column comes back as descriptors, which [Table.Blob] resolves to a file, an offset and a
// length without reading a payload.
//
// Only a [Writer] writes, and only by adding a version.
// Damaged files give errors, and so does anything that it does not
// understand: it never guesses.
package lance
