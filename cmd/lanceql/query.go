package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/signing"
)

type queryCommand struct {
	Source source `embed:""`
	Query  string `arg:"" optional:"" help:"The query, or a file that holds it. Standard input if absent or '-'."`

	Variables string             `placeholder:"JSON" help:"The query's variables: a JSON object, or a file that holds one."`
	Operation string             `placeholder:"NAME" help:"Which operation to run, if the query has several."`
	IsTyped   bool               `name:"typed" help:"Ask the typed API, which has a field for each table."`
	Pretty    bool               `help:"Indent the JSON, as is done on a terminal."`
	FFmpeg    string             `name:"ffmpeg" placeholder:"PATH" help:"As given to the server that answers the URLs, so that videos have images. It is not run."`
	URLs      server.URLSettings `embed:""`
	Config    configuration      `embed:""`
	Role      roleFlag           `embed:""`
	Claims    string             `placeholder:"JSON" help:"With --role, the claims of the user's token, as a JSON object."`
	Planning  planning           `embed:""`
	Limits    api.Limits         `embed:"" group:"Limits"`
}

func (q *queryCommand) Validate() error {
	return cmp.Or(q.URLs.Validate(), q.Limits.Validate())
}

func (q *queryCommand) Run(ctx context.Context, c console) error {
	tables, _, closeTables, err := q.Source.open(ctx)
	if err != nil {
		return err
	}
	defer closeTables()
	request, err := q.request(ctx, c.in)
	if err != nil {
		return err
	}
	signer, err := signing.New(q.URLs.Keys()...)
	if err != nil {
		return err
	}
	// No server would honour a URL signed with a random key.
	if len(q.URLs.SigningKey) > 0 {
		request.BaseURL = q.URLs.PublicURL
	}
	config := api.Config{Catalog: tables, Signer: signer, Limits: q.Limits, NoIndices: q.Planning.NoIndices, Version: version()}
	config.Pictures.FFmpeg = q.FFmpeg
	var roles role.Set
	if config.Typed, roles, err = q.Config.open(ctx, tables); err != nil {
		return err
	}
	user, err := q.user(roles)
	if err != nil {
		return err
	}
	handler := api.New(config)
	if q.IsTyped {
		handler = handler.Typed()
	}
	response := handler.Execute(role.WithUser(ctx, user), request)

	output := bytes.TrimSpace(response.JSON)
	if q.Pretty || isTerminal(c.out) {
		var indented bytes.Buffer
		if err := json.Indent(&indented, output, "", "  "); err != nil {
			return err
		}
		output = indented.Bytes()
	}
	if _, err := c.out.Write(append(output, '\n')); err != nil {
		return err
	}
	if response.Failed {
		return firstError(response.JSON)
	}
	return nil
}

func (q *queryCommand) user(roles role.Set) (user role.User, err error) {
	switch user.Role, err = q.Role.find(roles); {
	case err != nil || q.Claims == "":
		return user, err
	case user.Role == nil:
		return user, errors.New("--claims needs --role")
	}
	if err := decodeJSON(q.Claims, &user.Claims); err != nil {
		return user, fmt.Errorf(`--claims must be a JSON object, such as {"sub": "42"}, but %w`, err)
	}
	return user, nil
}

// firstError repeats a response's error on standard error, where a script's user will see it.
func firstError(response []byte) error {
	var parsed struct{ Errors gqlerror.List }
	if json.Unmarshal(response, &parsed) != nil || len(parsed.Errors) == 0 {
		return errors.New("the query failed")
	}
	first := parsed.Errors[0]
	line := first.Message
	if len(first.Path) > 0 {
		line = first.Path.String() + ": " + line
	} else if len(first.Locations) > 0 {
		line = fmt.Sprintf("line %d, column %d: %s", first.Locations[0].Line, first.Locations[0].Column, line)
	}
	if more := len(parsed.Errors) - 1; more > 0 {
		line += fmt.Sprintf(" (and %d more in the output)", more)
	}
	return errors.New(line)
}

// requestBody matches the JSON that an HTTP client would send. No query starts so.
var requestBody = regexp.MustCompile(`^\s*\{\s*"`)

func (q *queryCommand) request(ctx context.Context, stdin io.Reader) (api.Request, error) {
	if q.Query == "" && isTerminal(stdin) {
		return api.Request{}, errors.New("give a query, such as '{ tables { name rowCount } }', or a file that holds one")
	}
	in := input{stdin: stdin, maxBytes: q.Limits.MaxBodyBytes}
	text, err := in.read(ctx, "the query", cmp.Or(q.Query, "-"))
	if err != nil {
		return api.Request{}, err
	}
	request := api.Request{Query: text}
	if requestBody.MatchString(text) {
		request = api.Request{}
		if err := decodeJSON(text, &request); err != nil {
			return request, fmt.Errorf(`the query looks like a JSON request, {"query": …}, but %w`, err)
		}
	}
	if strings.TrimSpace(request.Query) == "" {
		return request, errors.New("the query is empty; try '{ tables { name rowCount } }'")
	}
	request.OperationName = cmp.Or(q.Operation, request.OperationName)
	if q.Variables == "" {
		return request, nil
	}
	if text, err = in.read(ctx, "--variables", q.Variables); err != nil {
		return request, err
	}
	var variables map[string]any
	if err := decodeJSON(text, &variables); err != nil {
		return request, fmt.Errorf(`--variables must be a JSON object, such as {"first": 10}, but %w`, err)
	}
	if request.Variables == nil {
		request.Variables = map[string]any{}
	}
	maps.Copy(request.Variables, variables)
	return request, nil
}

// decodeJSON keeps every digit of a number.
func decodeJSON(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d has an %w", lineOf(text, int(syntax.Offset)-1), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s is a JSON %s", cmp.Or(mismatch.Field, "it"), mismatch.Value)
	}
	if err != nil {
		return errors.New("it ends too soon")
	}
	if rest := strings.TrimSpace(text[decoder.InputOffset():]); rest != "" {
		return fmt.Errorf("line %d has more after its end", lineOf(text, strings.LastIndex(text, rest)))
	}
	return nil
}

// isTerminal is also true of the null device, which holds no query and shows no output either.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
