package expr

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/lanceql/lanceql/internal/errcode"
)

// IsUnsupported reports whether err is about well-formed SQL that this package cannot evaluate, such as
// an unknown function. It is false for a syntax error, an unknown column, a type mismatch or a limit.
func IsUnsupported(err error) bool {
	problem, ok := errors.AsType[*mistake](err)
	return ok && problem.unsupported
}

// mistake is what is wrong with a condition. The place that knows where it is calls at.
type mistake struct {
	code          errcode.Code
	message, hint string
	unsupported   bool
	unknownColumn error  // the table's own error, if a name is no column
	limit         string // the flag that sets it
	offset        int    // bytes into the SQL, or nowhere
}

const nowhere = -1

func badInput(format string, args ...any) *mistake {
	return &mistake{code: errcode.BadInput, message: fmt.Sprintf(format, args...), offset: nowhere}
}

func unsupported(format string, args ...any) *mistake {
	m := badInput(format+" is not supported", args...).suggest("docs/queries.md lists the operators and functions")
	m.unsupported = true
	return m
}

func overLimit(format string, args ...any) *mistake {
	m := badInput(format, args...)
	m.code = errcode.LimitExceeded
	return m
}

func tooDeep(maxDepth int) *mistake {
	m := overLimit("the condition nests deeper than %d levels", maxDepth)
	m.limit = "max-depth"
	return m
}

func (m *mistake) suggest(format string, args ...any) *mistake {
	m.hint = fmt.Sprintf(format, args...)
	return m
}

func (m *mistake) Error() string {
	if m.hint == "" {
		return m.message
	}
	if strings.HasSuffix(m.message, "?") {
		return m.message + " (" + m.hint + ")"
	}
	return m.message + "; " + m.hint
}

// at places err in the SQL, unless something within has already placed it. Some mistakes are shared, so it copies.
func at(offset int, err error) error {
	if m, ok := errors.AsType[*mistake](err); ok && m.offset == nowhere {
		placed := *m
		placed.offset = offset
		return &placed
	}
	return err
}

// publish turns a mistake in an argument into a coded error. Positions count characters of sql, from 1.
func publish(argument, sql string, err error) error {
	m, ok := errors.AsType[*mistake](err)
	if !ok {
		return err
	}
	coded := errcode.New(m.code, "%s: %w", argument, m)
	if m.offset != nowhere && sql != "" {
		position := utf8.RuneCountInString(sql[:m.offset]) + 1
		coded = errcode.New(m.code, "%s, at position %d: %w", argument, position, m).With("position", position)
	}
	if m.hint != "" {
		coded = coded.With("hint", m.hint)
	}
	if m.limit != "" {
		coded = coded.With("limit", m.limit)
	}
	return coded
}

// excerpt quotes the start of users' text for a message.
func excerpt(text string) string {
	const most = 60
	if utf8.RuneCountInString(text) > most {
		return fmt.Sprintf("%.*q…", most, text)
	}
	return fmt.Sprintf("%q", text)
}
