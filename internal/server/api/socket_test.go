package api_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

const (
	currentProtocol = "graphql-transport-ws"
	initMessage     = `{"type": "connection_init"}`
)

type socket struct {
	*websocket.Conn
	t   *testing.T
	ctx context.Context
}

func dialSocket(t *testing.T, s *server, protocol string, messages ...string) socket {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, s.url, &websocket.DialOptions{Subprotocols: []string{protocol}}) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	c := socket{conn, t, ctx}
	c.send(messages...)
	return c
}

func (c socket) send(messages ...string) {
	for _, message := range messages {
		_ = c.Write(c.ctx, websocket.MessageText, []byte(message))
	}
}

// await reads up to a message of this type and id, and gives its payload.
func (c socket) await(messageType, id string) string {
	c.t.Helper()
	for {
		_, message, err := c.Read(c.ctx)
		if err != nil {
			c.t.Fatalf("before %s %q: %v", messageType, id, err)
		}
		if string(follow(message, "type")) == `"`+messageType+`"` && strings.Trim(string(follow(message, "id")), `"`) == id {
			return string(follow(message, "payload"))
		}
	}
}

func operationMessage(messageType, id, query string) string {
	return fmt.Sprintf(`{"type": %q, "id": %q, "payload": %s}`, messageType, id, requestBody(query))
}

func TestSocketCloseCodes(t *testing.T) {
	s := serveFixtures(t)
	watch, longWatch := operationMessage("subscribe", "1", watchHistory), operationMessage("subscribe", strings.Repeat("猫", 100), watchHistory)
	for name, c := range map[string]struct {
		code     websocket.StatusCode
		messages []string
	}{
		"a repeated id":          {4409, []string{initMessage, watch, watch}},
		"a repeated long id":     {4409, []string{initMessage, longWatch, longWatch}},
		"subscribe before init":  {4401, []string{watch}},
		"a second init":          {4429, []string{initMessage, initMessage}},
		"no JSON at first":       {4400, []string{"hello"}},
		"no JSON later":          {4400, []string{initMessage, "{"}},
		"an unknown type":        {4400, []string{initMessage, `{"type": "start"}`}},
		"a server's type":        {4400, []string{initMessage, `{"type": "next", "id": "1"}`}},
		"no id":                  {4400, []string{initMessage, operationMessage("subscribe", "", watchHistory)}},
		"no payload":             {4400, []string{initMessage, `{"type": "subscribe", "id": "1"}`}},
		"an init with no object": {4400, []string{`{"type": "connection_init", "payload": 1}`}},
	} {
		conn := dialSocket(t, s, currentProtocol, c.messages...)
		var err error
		for err == nil {
			_, _, err = conn.Read(conn.ctx)
		}
		equal(t, name, websocket.CloseStatus(err), c.code)
	}
	awaitNoSubscription(t)
}

func TestSocketIDsAreFreeOnceTheyEnd(t *testing.T) {
	const query = `{ table(name: "items") { rowCount } }`
	conn := dialSocket(t, serveFixtures(t), currentProtocol, `{"type": "ping"}`)
	conn.await("pong", "")
	conn.send(initMessage)
	for range 20 {
		conn.send(operationMessage("subscribe", "a:1", watchHistory), `{"type": "complete", "id": "a:1"}`, operationMessage("subscribe", "a:1", query))
		parseReply(t, []byte(conn.await("next", "a:1"))).has("table.rowCount", "300")
		conn.await("complete", "a:1")
	}
	_ = conn.CloseNow()
	awaitNoSubscription(t)
}

func TestALegacyOperationReplacesOneWithItsID(t *testing.T) {
	watch := operationMessage("start", "1", watchHistory)
	conn := dialSocket(t, serveFixtures(t), "graphql-ws", initMessage, watch, watch, `{"type": "stop", "id": "1"}`)
	conn.await("complete", "1")
	// The socket is still open, and so only the two stops can have ended the watches.
	for stacks := make([]byte, 1<<20); strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "(*wsConnection).subscribe"); time.Sleep(5 * time.Millisecond) {
		if conn.ctx.Err() != nil {
			t.Fatal("an operation is still running")
		}
	}
}
