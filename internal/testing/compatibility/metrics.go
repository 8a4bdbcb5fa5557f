package compatibility

import (
	"bytes"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// describeMetrics gives the type and labels of each of our metrics, and the routes and loaders that the labels name. A
// metric appears only once something has been counted in it, so this follows the recorded requests.
func describeMetrics(t *testing.T, server string) object {
	_, text := request{Path: "/metrics", Headers: authorized(nil)}.send(t, server)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	must(t, err)

	described := object{}
	labelValues := map[string]object{"route": {}, "loader": {}}
	for name, family := range families {
		if !strings.HasPrefix(name, "lanceql_") {
			continue
		}
		labels := object{}
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = true
				if values, ok := labelValues[label.GetName()]; ok {
					values[label.GetValue()] = true
				}
			}
		}
		described[name] = object{"type": family.GetType().String(), "labels": labels}
	}
	for label, values := range labelValues {
		described["values of "+label] = values
	}
	return described
}
