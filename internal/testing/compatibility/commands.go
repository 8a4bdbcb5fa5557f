package compatibility

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

// describeFlags gives each subcommand's arguments and flags, those that it inherits included.
func describeFlags(grammar *kong.Application) object {
	described := object{}
	for _, command := range grammar.Leaves(false) {
		for i, argument := range command.Positional {
			described[command.Path()+" argument "+strconv.Itoa(i+1)] = describeValue(argument, argument.Tag.Envs)
		}
		for _, flag := range slices.Concat(command.AllFlags(false)...) {
			described[command.Path()+" --"+flag.Name] = describeValue(flag.Value, flag.Envs)
			if flag.Short != 0 {
				described[command.Path()+" -"+string(flag.Short)] = flag.Name
			}
		}
	}
	return described
}

// describeValue leaves out what a later version may grant: a required value may become optional.
func describeValue(value *kong.Value, variables []string) object {
	described := object{"type": typeOf(value), "default": value.Default, "variables": set(variables...)}
	if !value.Required {
		described["optional"] = true
	}
	if value.Enum != "" {
		described["choices"] = set(value.EnumSlice()...)
	}
	if value.IsSlice() && value.Tag.Sep > 0 {
		described["separator"] = string(value.Tag.Sep)
	}
	return described
}

// typeOf says what a user may type as a value, whichever Go type holds it.
func typeOf(value *kong.Value) string {
	switch {
	case value.IsBool():
		return "switch"
	case value.IsCumulative():
		return "repeatable"
	case value.Tag.Type != "":
		return value.Tag.Type
	case value.Target.Type() == reflect.TypeFor[time.Duration]():
		return "duration"
	case value.Target.CanInt() && value.Target.Type().PkgPath() == "":
		return "integer"
	}
	return "text"
}

// invocation is one run of the command. In its arguments $TABLES is the release's tables, and $FAILING_STORE is the URL
// of a store that answers only 503.
type invocation struct {
	Name   string   `json:"name"`
	Args   []string `json:"args"`
	Answer any      `json:"answer"`
}

func (i invocation) run(t *testing.T, command Command, tables string) object {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer store.Close()
	replacer := strings.NewReplacer("$TABLES", tables, "$FAILING_STORE", store.URL)
	args := make([]string, len(i.Args))
	for n, arg := range i.Args {
		args[n] = replacer.Replace(arg)
	}

	stdout, status := command.Run(t, args...)
	answer := object{"status": status}
	if strings.HasPrefix(stdout, "{") {
		answer["json"] = describeJSON(t, []byte(stdout))
	}
	return answer
}
