package api_test

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// withheld copies the table history as it was at version 1. Each call to commit brings back one more version.
func withheld(t *testing.T) (database string, commit func()) {
	t.Helper()
	database, aside := testtables.Copy(t, "history"), t.TempDir()
	versions := filepath.Join(database, "history.lance", "_versions")
	move := func(from, to string) {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	move(filepath.Join(versions, "latest_version_hint.json"), filepath.Join(aside, "hint"))
	later := must(filepath.Glob(filepath.Join(versions, "*.manifest")))[:3] // the newest sorts first
	for _, manifest := range later {
		move(manifest, filepath.Join(aside, filepath.Base(manifest)))
	}
	return database, func() {
		next := later[len(later)-1]
		later = later[:len(later)-1]
		move(filepath.Join(aside, filepath.Base(next)), next)
	}
}

const watchHistory = `subscription { tableChanged(name: "history") { version row(rowId: 1) { value(column: "name") nope: value(column: "nope") } } }`

// events opens a stream of server-sent events, as a browser's EventSource does.
func (s *server) events(query string) (next func() *reply, hangUp func()) {
	response := s.request(http.MethodGet, s.url+"?query="+url.QueryEscape(query), "", "Accept", "text/event-stream")
	hangUp = func() { _ = response.Body.Close() }
	s.Cleanup(hangUp)
	lines := bufio.NewScanner(response.Body)
	return func() *reply {
		s.Helper()
		defer time.AfterFunc(20*time.Second, hangUp).Stop()
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return parseReply(s.TB, []byte(data))
			}
		}
		s.Fatal("the stream ended")
		return nil
	}, hangUp
}

func awaitNoSubscription(t *testing.T) {
	t.Helper()
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		running := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(running, "lanceql/resolvers.") && !strings.Contains(running, "(*poller)") && !strings.Contains(running, "api.(*Handler)") && !strings.Contains(running, "gqlgen/") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still running:\n%s", running)
		}
	}
}

func TestEachCommitIsAnEventWithItsOwnCost(t *testing.T) {
	database, commit := withheld(t)
	// An event's time starts with its commit, which here comes later than a query may last.
	s := serve(t, database, func(c *api.Config) { c.Limits.QueryTimeout = time.Second })
	next, hangUp := s.events(watchHistory)
	time.Sleep(1100 * time.Millisecond)
	commit()
	commit()
	second := next().errorPaths("[[tableChanged row nope]]").has("tableChanged", `{"version": 2, "row": {"value": "row 1", "nope": null}}`)
	third := next().succeeds().has("tableChanged", `{"version": 3, "row": null}`)
	equal(t, "batches", [2]int64{second.cost().Batches, third.cost().Batches}, [2]int64{1, 1})
	hangUp()
	awaitNoSubscription(t)
}

func TestASubscriberHearsPylance(t *testing.T) {
	database := testtables.Copy(t, "history")
	next, _ := serve(t, database).events(`subscription { tableChanged(name: "history") { version rowCount } }`)
	testtables.Python(t, "import lance, sys\nlance.dataset(sys.argv[1]).delete('id = 0')", filepath.Join(database, "history.lance"))
	next().succeeds().has("tableChanged", `{"version": 5, "rowCount": 4}`)
}

func TestASubscriptionOutlivesItsTable(t *testing.T) {
	database := testtables.Copy(t, "history", "items")
	next, _ := serve(t, database).events(`subscription { tableChanged(name: "history") { version rowCount } }`)
	replace(t, database, "history", "items")
	next().succeeds().has("tableChanged", `{"version": 1, "rowCount": 300}`)
}

func TestASubscriberHearsOfABadManifestOnce(t *testing.T) {
	database, commit := withheld(t)
	next, _ := serve(t, database).events(`subscription { tableChanged(name: "history") { name version } }`)
	const second = "18446744073709551613.manifest"
	if err := os.WriteFile(filepath.Join(database, "history.lance", "_versions", second), []byte("cut short"), 0o600); err != nil {
		t.Fatal(err)
	}
	next().fails("CORRUPT", "history", second).has("tableChanged", `{"name": "history", "version": null}`)
	time.Sleep(1500 * time.Millisecond) // in which a repeat would be sent
	commit()
	next().succeeds().has("tableChanged.version", "2")
}

func TestRefusedSubscriptions(t *testing.T) {
	s := serveFixtures(t, func(c *api.Config) { c.Limits.MaxSubscriptions = 1 })
	refusal := func(query string) *reply {
		next, hangUp := s.events(query)
		defer hangUp()
		return next()
	}
	_, hangUp := s.events(watchHistory)
	refusal(watchHistory).exceeds("max-subscriptions")
	hangUp()
	awaitNoSubscription(t)
	refusal(`subscription { tableChanged(name: "absent") { version } }`).fails("NOT_FOUND")
	refusal(`subscription { tableChanged { version } }`).fails("GRAPHQL_VALIDATION_FAILED")
}

func TestWebSocket(t *testing.T) {
	database, commit := withheld(t)
	s := serve(t, database, func(c *api.Config) {
		c.CheckOrigin = func(r *http.Request) bool { return r.Header.Get("Origin") == "" }
		c.Authorize = func(_ context.Context, header string) (role.User, error) {
			if header != "Bearer secret" {
				return role.User{}, errcode.New(errcode.Unauthenticated, "wrong token")
			}
			return role.User{}, nil
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	dial := func(header http.Header) (*websocket.Conn, error) {
		conn, _, err := websocket.Dial(ctx, s.url, &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}, HTTPHeader: header}) //nolint:bodyclose // Dial does
		return conn, err
	}
	exchange := func(conn *websocket.Conn, message string) (payload json.RawMessage, err error) {
		if message != "" {
			_ = conn.Write(ctx, websocket.MessageText, []byte(message))
		}
		for err == nil && payload == nil {
			var received []byte
			if _, received, err = conn.Read(ctx); string(follow(received, "type")) == `"connection_ack"` {
				return received, nil
			}
			payload = follow(received, "payload")
		}
		return payload, err
	}

	if _, err := dial(http.Header{"Origin": {"https://elsewhere.example"}}); err == nil {
		t.Error("a foreign page opened a socket")
	}
	_, err := exchange(must(dial(nil)), `{"type": "connection_init", "payload": {"Authorization": "Bearer wrong"}}`)
	equal(t, "close code", websocket.CloseStatus(err), 4403)

	conn := must(dial(nil))
	must(exchange(conn, `{"type": "connection_init", "payload": {"Authorization": "Bearer secret"}}`))
	_ = conn.Write(ctx, websocket.MessageText, []byte(`{"type": "subscribe", "id": "1", "payload": `+requestBody(watchHistory)+`}`))
	// Each operation starts on a goroutine of its own, so one answered after it does not show that it has.
	for stacks := make([]byte, 1<<20); !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*Watch).Next") && ctx.Err() == nil; {
		time.Sleep(5 * time.Millisecond)
	}
	parseReply(t, must(exchange(conn, `{"type": "subscribe", "id": "2", "payload": {"query": "{ tables { version } }"}}`))).has("tables.0.version", "1")
	commit()
	parseReply(t, must(exchange(conn, ""))).has("tableChanged.version", "2")
	_ = conn.CloseNow()
	awaitNoSubscription(t)
}

func TestSubscribersOfOneTableShareAPoller(t *testing.T) {
	database, commit := withheld(t)
	s := serve(t, database)
	var nexts []func() *reply
	var hangUps []func()
	for range 20 {
		next, hangUp := s.events(watchHistory)
		nexts, hangUps = append(nexts, next), append(hangUps, hangUp)
	}
	commit()
	for _, next := range nexts {
		next().has("tableChanged.version", "2")
	}
	stacks := make([]byte, 4<<20)
	equal(t, "pollers", strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "(*poller).run("), 1)
	for _, hangUp := range hangUps {
		hangUp()
	}
	awaitNoSubscription(t)
}
