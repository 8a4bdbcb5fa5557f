package api_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

type typeRef struct {
	Kind, Name string
	OfType     *typeRef
}

func (r typeRef) named() string {
	if r.OfType != nil {
		return r.OfType.named()
	}
	return r.Name
}

type schemaArgument struct {
	Name         string
	Type         typeRef
	DefaultValue *string
}

type schemaField struct {
	Name string
	Type typeRef
	Args []schemaArgument
}

type schemaType struct {
	Name       string
	Fields     []schemaField
	Interfaces []typeRef
	// PossibleTypes are those of a union or an interface.
	PossibleTypes []typeRef
}

// sampleArguments are for the demo's pictures, by "field.argument" or "argument". An optional argument is given only by the first form.
var sampleArguments = map[string]string{
	"name": `"pictures"`, "path": `"width"`, "column": `"vector"`, "blob.column": `"image"`, "blobs.column": `"gallery"`, "text": `"blue"`,
	"rowId": "1", "widths": "[16]", "sample.seed": "1", "nearest.likeRowId": "1", "vector": "[" + strings.Repeat("1 ", 64) + "]", "aggregate.groupBy": `["label"]`,
}

// call spells a field with the arguments that it needs, and with one of them replaced by value, or left out if that is "".
func (f schemaField) call(isTyped bool, argument, value string) string {
	var given []string
	for _, a := range f.Args {
		sample := sampleArguments[f.Name+"."+a.Name]
		if a.Type.Kind == "NON_NULL" && a.DefaultValue == nil {
			sample = cmp.Or(sample, sampleArguments[a.Name])
		}
		if isTyped && strings.HasSuffix(a.Type.named(), "Column") {
			sample = strings.ReplaceAll(sample, `"`, "")
		}
		if a.Name == argument {
			sample = value
		}
		if sample != "" {
			given = append(given, a.Name+": "+sample)
		}
	}
	if len(given) == 0 {
		return f.Name
	}
	return f.Name + "(" + strings.Join(given, ", ") + ")"
}

// TestNullIsNeverZero finds its arguments by introspection, so one that is added later is covered too.
func TestNullIsNeverZero(t *testing.T) {
	s := serve(t, testtables.Demo(t)+"/pictures.lance")
	for _, route := range []string{"", "/typed"} {
		isTyped := route != ""
		ask := func(query string) *reply {
			return s.send(http.MethodPost, s.url+route, requestBody(query, `{"n": null}`))
		}
		types := map[string]schemaType{}
		for _, each := range get[[]schemaType](ask(`{ __schema { types { name interfaces { name } possibleTypes { name }
			fields { name type { ...T } args { name defaultValue type { ...T } } } } } }
			fragment T on __Type { kind name ofType { kind name ofType { kind name ofType { kind name } } } }`).succeeds(), "__schema.types") {
			types[each.Name] = each
		}
		// The selection of a type is its plain fields, and those of the types below it.
		var selection func(name string, depth int) string
		selection = func(name string, depth int) string {
			if len(types[name].Fields)+len(types[name].PossibleTypes) == 0 {
				return ""
			}
			text := "{ __typename"
			for _, f := range types[name].Fields {
				if isLeaf := len(types[f.Type.named()].Fields)+len(types[f.Type.named()].PossibleTypes) == 0; len(f.Args) == 0 && isLeaf {
					text += " " + f.Name
				} else if len(f.Args) == 0 && depth > 0 && slices.Contains([]string{"nodes", "groups", "pageInfo"}, f.Name) {
					text += " " + f.Name + selection(f.Type.named(), depth-1)
				}
			}
			return text + " }"
		}

		checked := 0
		ways := map[string]string{"Query": "{ %s }"} // the shortest query that reaches each type
		for queue := []string{"Query"}; len(queue) > 0; queue = queue[1:] {
			parent, way := types[queue[0]], ways[queue[0]]
			reach := func(name, step string) {
				if ways[name] == "" && !strings.HasPrefix(name, "__") {
					ways[name], queue = fmt.Sprintf(way, step+" { %s }"), append(queue, name)
				}
			}
			for _, member := range parent.PossibleTypes {
				reach(member.Name, "... on "+member.Name)
			}
			for _, f := range parent.Fields {
				if f.Name != "node" || parent.Name != "Query" {
					reach(f.Type.named(), f.call(isTyped, "first", map[bool]string{true: "2"}[f.Name != "row"]))
				}
				for _, a := range f.Args {
					if name := a.Type.named(); name != "Int" && name != "Long" {
						continue
					}
					checked++
					what, inner := route+" "+parent.Name+"."+f.Name+"("+a.Name+")", selection(f.Type.named(), 1)
					field := func(alias, value string) string { return alias + ": " + f.call(isTyped, a.Name, value) + inner + " " }
					declared, null := "query($n: "+a.Type.named()+" = 1) ", "$n"
					if a.Type.Kind == "LIST" || cmp.Or(a.Type.OfType, &a.Type).Kind == "LIST" {
						null = "[$n]"
					}
					if a.Type.Kind == "NON_NULL" || null != "$n" {
						if r := ask(declared + fmt.Sprintf(way, field("a", null))); len(r.Errors) == 0 || !strings.Contains(r.Errors[0].Message, "must not be null") {
							t.Errorf("%s takes null: %.200s %v", what, r.Data, r.Errors)
						}
						continue
					}
					fields := field("unset", "") + field("null", null) + field("zero", "0")
					r := ask(declared + fmt.Sprintf(way, fields))
					if f.Name == "blobs" { // the pictures have no list of blobs
						r = serveFixtures(t).ask(declared+`{ table(name: "blobs_nested") { row(rowId: 0) { `+fields+`} } }`, `{"n": null}`)
					}
					unset, isNull, zero := firstMember(r.Data, "unset"), firstMember(r.Data, "null"), firstMember(r.Data, "zero")
					switch {
					case unset == "" && len(parent.Interfaces) > 0 && len(r.Errors) == 0: // the data is of another type of that interface
					case unset == "" || unset == "null":
						t.Errorf("%s was not reached; add to sampleArguments: %v", what, r.Errors)
					case a.Name == "seed" && isNull != zero && isNull != "null": // no seed is a random one
					case isNull != unset:
						t.Errorf("%s: null gives %.200s, and leaving it out %.200s", what, isNull, unset)
					}
				}
			}
		}
		if t.Logf("%q: %d arguments", route, checked); checked < 30 {
			t.Errorf("%q: only %d arguments were found", route, checked)
		}
	}
}

// firstMember is the JSON of the first member that has this name, at any depth, or "".
func firstMember(data []byte, name string) string {
	_, rest, found := strings.Cut(string(data), `"`+name+`":`)
	var value json.RawMessage
	if !found || json.NewDecoder(strings.NewReader(rest)).Decode(&value) != nil {
		return ""
	}
	return string(value)
}
