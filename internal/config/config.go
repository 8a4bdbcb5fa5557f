// Package config reads the file that --config names. It checks the file's own shape. The tables and columns that
// it names are checked by those who open them, with the lines that it keeps.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Config is a configuration file. The zero value says nothing.
type Config struct {
	// File is its path, for messages.
	File   string
	Tables []Table
	Roles  []Role
}

// Name is a word of the file, and where it stands. Text is empty for one that was left out.
type Name struct {
	Text string
	Line int
}

// Table is what the typed API knows of a table beyond its columns.
type Table struct {
	Name      Name
	Key       []Name
	Type      Name
	Relations []Relation
}

// Relation is a field that gives the rows of Table whose Theirs columns equal this row's Ours.
type Relation struct {
	Name, Table  Name
	Ours, Theirs []Name
	Many         bool
}

// Errorf is an error about the line on which name stands.
func (n Name) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", n.Line, fmt.Errorf(format, args...))
}

// Load reads a file. An empty path gives an empty Config.
func Load(path string) (*Config, error) {
	if path == "" {
		return new(Config), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	c := &Config{File: path}
	if err := c.parse(file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *Config) parse(r io.Reader) error {
	decoder, found := yaml.NewDecoder(r), false
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return syntaxError(err)
		case isNull(document.Content[0]):
			continue
		case found:
			return nameOf(&document).Errorf("a second document starts here; remove the ---")
		}
		found = true
		err := eachEntry(document.Content[0], "the file", []string{"tables", "roles"}, func(key Name, entries *yaml.Node) error {
			if key.Text == "tables" {
				return eachEntry(entries, "tables", nil, c.addTable)
			}
			if len(entries.Content) == 0 { // a server without roles is open to all
				return key.Errorf("roles has no role; are the lines below it indented?")
			}
			return eachEntry(entries, "roles", nil, c.addRole)
		})
		if err != nil {
			return err
		}
	}
}

// syntaxError adds the usual cause to those of the parser's messages that do not name it.
func syntaxError(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "cannot start any token"):
		if !strings.HasPrefix(message, "line ") { // the parser does not name the first
			message = "line 1: " + message
		}
		message += "; indent with spaces and not tabs, and quote a name that starts with @ or `"
	case strings.Contains(message, "UTF-") || strings.Contains(message, "control characters"):
		message += "; save the file as UTF-8 text"
	}
	return errors.New(message)
}

func (c *Config) addTable(name Name, node *yaml.Node) error {
	table := Table{Name: name}
	err := eachEntry(node, "a table", []string{"key", "type", "relations"}, func(key Name, value *yaml.Node) (err error) {
		switch key.Text {
		case "key":
			table.Key, err = names(value, "key")
		case "type":
			table.Type, err = oneName(value, "type")
		case "relations":
			err = eachEntry(value, "relations", nil, table.addRelation)
		}
		return err
	})
	c.Tables = append(c.Tables, table)
	return err
}

func (t *Table) addRelation(name Name, node *yaml.Node) error {
	r := Relation{Name: name}
	err := eachEntry(node, "a relation", []string{"table", "match", "many"}, func(key Name, value *yaml.Node) (err error) {
		switch key.Text {
		case "table":
			r.Table, err = oneName(value, "table")
		case "many":
			if isNull(value) || value.Decode(&r.Many) != nil {
				err = key.Errorf("many must be true or false")
			}
		case "match":
			err = eachEntry(value, "match", nil, func(ours Name, value *yaml.Node) error {
				theirs, err := oneName(value, "the other table's column")
				r.Ours, r.Theirs = append(r.Ours, ours), append(r.Theirs, theirs)
				return err
			})
		}
		return err
	})
	if err == nil && (r.Table.Text == "" || len(r.Ours) == 0) {
		err = name.Errorf("relation %q needs a table and a match, such as {table: notes, match: {id: photo_id}}", name.Text)
	}
	t.Relations = append(t.Relations, r)
	return err
}

// eachEntry visits a mapping, which may be empty. known lists its keys, or is nil if they are the user's to choose.
func eachEntry(node *yaml.Node, what string, known []string, visit func(key Name, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nameOf(node).Errorf(`%s must be entries of the form "name: value", with a space after each colon`, what)
	}
	content, err := merged(node, 0)
	if err != nil {
		return err
	}
	seen := map[string]int{}
	for entry := range slices.Chunk(content, 2) {
		key, err := oneName(entry[0], "a key of "+what)
		switch {
		case err != nil:
		case known != nil && !slices.Contains(known, key.Text):
			err = key.Errorf("%s has no key %q; it takes %s", what, key.Text, strings.Join(known, ", "))
		case seen[key.Text] > 0:
			err = key.Errorf("%q is on line %d already", key.Text, seen[key.Text])
		default:
			seen[key.Text], err = key.Line, visit(key, followed(entry[1]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxDepth bounds nesting, which an alias inside its own anchor makes endless.
const maxDepth = 64

// merged gives a mapping's keys and values, and then those that `<<: *anchor` adds and it does not override.
func merged(node *yaml.Node, depth int) (content []*yaml.Node, _ error) {
	var sources []*yaml.Node
	for entry := range slices.Chunk(node.Content, 2) {
		switch value := followed(entry[1]); {
		case entry[0].Tag != "!!merge":
			content = append(content, entry...)
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	for _, source := range sources {
		if source = followed(source); source.Kind != yaml.MappingNode || depth > maxDepth {
			return nil, nameOf(source).Errorf("<< takes the entries of another place in the file, as in <<: *anchor")
		}
		more, err := merged(source, depth+1)
		if err != nil {
			return nil, err
		}
		taken := map[string]bool{}
		for entry := range slices.Chunk(content, 2) {
			taken[entry[0].Value] = true
		}
		for entry := range slices.Chunk(more, 2) {
			if !taken[entry[0].Value] {
				content = append(content, entry...)
			}
		}
	}
	return content, nil
}

// oneName reads a name as it was typed, so that a table may be called 2024 or no.
func oneName(node *yaml.Node, what string) (Name, error) {
	if node = followed(node); node.Kind != yaml.ScalarNode || node.Value == "" {
		return Name{}, nameOf(node).Errorf("%s must be a name", what)
	}
	return nameOf(node), nil
}

// names reads one name, or a list of them.
func names(node *yaml.Node, what string) (list []Name, _ error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items = node.Content
	}
	for _, item := range items {
		name, err := oneName(item, what)
		if err != nil {
			return nil, fmt.Errorf("%w, or a list of names", err)
		}
		list = append(list, name)
	}
	return list, nil
}

func nameOf(node *yaml.Node) Name { return Name{node.Value, node.Line} }

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// followed is the node that an alias stands for.
func followed(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }
