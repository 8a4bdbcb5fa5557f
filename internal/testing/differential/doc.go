// Package differential holds only tests. They check that the reader agrees with pylance, cell for
// cell and blob for blob, on random tables that generator/ writes. docs/testing.md has the commands.
package differential
