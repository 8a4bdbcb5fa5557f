package query

import (
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lanceql/lanceql/internal/cell"
	"github.com/lanceql/lanceql/lance"
)

// Labels names the values of a column of integers, or of lists of them, from 0 on. It is nil if the table does not.
//
// Hugging Face's datasets library describes each column in the schema's metadata, as
//
//	{"info": {"features": {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}}}
//
// A struct is an object of its fields. A list is an array of its one feature, or an object with a _type and a feature.
func (v *View) Labels(column *lance.Column) []string {
	if !arrow.IsInteger(cell.InnermostElement(column).Type.ID()) {
		return nil
	}
	type featuresKey struct{ table *lance.Table }
	features, _ := Once(v.tx, featuresKey{v.table}, func() (any, error) {
		var metadata struct{ Info struct{ Features any } }
		err := json.Unmarshal([]byte(v.table.Metadata()["huggingface"]), &metadata)
		return metadata.Info.Features, err // metadata that cannot be read names nothing
	})
	feature := featureOf(features, column)
	names, isList := feature["names"].([]any)
	if feature["_type"] != "ClassLabel" || !isList {
		return nil
	}
	labels := make([]string, len(names))
	for i, name := range names {
		var isText bool
		if labels[i], isText = name.(string); !isText {
			return nil
		}
	}
	return labels
}

// featureOf follows the names of a column's path, and passes over lists on both sides: the library stores a Sequence of
// structs as a struct of lists.
func featureOf(features any, column *lance.Column) map[string]any {
	if column == nil {
		return itemOf(features)
	}
	parent := featureOf(features, column.Parent)
	if column.Parent != nil && column.ListDepth > column.Parent.ListDepth {
		return parent
	}
	return itemOf(parent[column.Name])
}

// itemOf is a feature, or that of the items of its lists.
func itemOf(feature any) map[string]any {
	if list, ok := feature.([]any); ok && len(list) == 1 {
		return itemOf(list[0])
	}
	object, _ := feature.(map[string]any)
	if _, isTyped := object["_type"].(string); isTyped && object["feature"] != nil {
		return itemOf(object["feature"])
	}
	return object
}
