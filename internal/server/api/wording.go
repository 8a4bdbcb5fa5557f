package api

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/cell"
)

// acceptWholeFloats respells a variable such as 2.0, which Python writes and JSON does not tell from 2, so that an Int takes it.
func acceptWholeFloats(variables map[string]any) {
	for name, value := range variables {
		if number, ok := value.(json.Number); ok && strings.HasSuffix(number.String(), ".0") {
			if f, _ := number.Float64(); math.Abs(f) <= cell.MaxSafeInteger {
				variables[name] = json.Number(strconv.FormatInt(int64(f), 10))
			}
		}
	}
}

// clarify rewrites those of gqlparser's errors that do not name their cause.
func clarify(err *gqlerror.Error, query string) {
	if len(err.Path) > 1 && err.Path[0] == ast.PathName("variable") {
		if strings.HasPrefix(err.Message, "cannot use value") && strings.HasSuffix(err.Message, "as Int") { // it quotes a wrong value
			err.Message = "must be a whole number"
		}
		err.Message, err.Path = fmt.Sprintf("variable $%s: %s", err.Path[1:], err.Message), nil
	}
	if strings.Contains(err.Message, "<Invalid>") && len(err.Locations) > 0 {
		if character, ok := characterAt(query, err.Locations[0]); ok {
			err.Message = strings.Replace(err.Message, "<Invalid>", fmt.Sprintf("%#U", character), 1)
		} else {
			err.Message = strings.Replace(err.Message, "<Invalid>", "end of line; is a string not closed?", 1)
		}
	}
}

func characterAt(text string, at gqlerror.Location) (rune, bool) {
	lines := strings.SplitN(text, "\n", at.Line+1)
	if at.Line < 1 || at.Line > len(lines) {
		return 0, false
	}
	line := []rune(lines[at.Line-1])
	if at.Column < 1 || at.Column > len(line) {
		return 0, false
	}
	return line[at.Column-1], true
}
