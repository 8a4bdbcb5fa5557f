// Package indexed holds only tests. They check what a table's indices answer against scans and against pylance,
// on random tables, damaged ones and remote ones. docs/testing.md gives the methods.
package indexed
