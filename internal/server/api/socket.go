package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/99designs/gqlgen/graphql/handler/transport"
)

// The close codes of graphql-transport-ws.
const (
	closeBadRequest   = 4400
	closeUnauthorized = 4401
	closeForbidden    = 4403
	closeInitTimeout  = 4408
	closeDuplicateID  = 4409
	closeTooManyInits = 4429

	maxCloseReasonBytes = 123
)

// checkedSockets gives gqlgen's transport connections that keep the rules which it does not check.
type checkedSockets struct {
	transport.CoderWebsocketImplementation
}

func (s checkedSockets) Accept(w http.ResponseWriter, r *http.Request, options transport.WebsocketAcceptOptions) (transport.WebsocketConn, error) {
	conn, err := s.CoderWebsocketImplementation.Accept(w, r, options)
	if err != nil {
		return nil, err
	}
	return &checkedSocket{limitedSocket: conn.(limitedSocket), isLegacy: conn.Subprotocol() != "graphql-transport-ws", running: map[string]string{}}, nil
}

// limitedSocket has the optional methods by which gqlgen bounds a message's size and a pong's delay.
type limitedSocket interface {
	transport.WebsocketConn
	transport.WebsocketReadLimiter
	transport.WebsocketReadDeadliner
}

// checkedSocket shows gqlgen each operation under an id of its own, "<serial>:<the client's id>". A client may use an id
// again as soon as it has ended the operation, and gqlgen would take the end of the old one for that of the new.
type checkedSocket struct {
	limitedSocket
	// isLegacy is true for graphql-ws, which has no close codes.
	isLegacy bool

	// These belong to the goroutine that reads.
	isInitialised bool
	serial        int
	unread        []socketMessage

	mu      sync.Mutex
	running map[string]string // the client's id → gqlgen's
}

type socketMessage struct {
	Type    string          `json:"type"`
	ID      string          `json:"id,omitempty"`
	Payload json.RawMessage `json:"payload,omitempty"`
}

func (m socketMessage) hasObject() bool { return bytes.HasPrefix(m.Payload, []byte("{")) }

func (s *checkedSocket) NextReader() (kind int, _ io.Reader, err error) {
	for len(s.unread) == 0 {
		var r io.Reader
		if kind, r, err = s.limitedSocket.NextReader(); err != nil {
			return kind, nil, err
		}
		var m socketMessage
		if json.NewDecoder(r).Decode(&m) != nil {
			m = socketMessage{} // of no type, which both protocols refuse
		}
		if code, reason := s.violation(m); code != 0 {
			_ = s.WriteClose(code, reason) // this only starts the handshake
			return kind, nil, transport.ErrWebsocketClosed
		}
		s.receive(m)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(s.unread[0])
	s.unread = s.unread[1:]
	return kind, &text, err
}

// violation gives the close code for a message that graphql-transport-ws forbids, or 0.
func (s *checkedSocket) violation(m socketMessage) (code int, reason string) {
	if s.isLegacy {
		return 0, ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m.Type {
	case "connection_init":
		if s.isInitialised {
			return closeTooManyInits, "Too many initialisation requests"
		}
		if m.Payload != nil && string(m.Payload) != "null" && !m.hasObject() {
			return closeBadRequest, "the payload of connection_init must be an object"
		}
	case "subscribe":
		switch {
		case m.ID == "" || !m.hasObject():
			return closeBadRequest, "subscribe needs an id and a payload"
		case !s.isInitialised:
			return closeUnauthorized, "Unauthorized"
		case s.running[m.ID] != "":
			return closeDuplicateID, "Subscriber for " + m.ID + " already exists"
		}
	case "complete":
		if m.ID == "" {
			return closeBadRequest, "complete needs an id"
		}
	case "ping", "pong":
	default:
		return closeBadRequest, "this is not a client's message in graphql-transport-ws"
	}
	return 0, ""
}

// receive queues what gqlgen is to read of a message.
func (s *checkedSocket) receive(m socketMessage) {
	s.isInitialised = s.isInitialised || m.Type == "connection_init"
	if !s.isInitialised && !s.isLegacy { // gqlgen would close the socket at a ping, which may come at any time
		if m.Type == "ping" {
			_ = s.limitedSocket.WriteJSON(socketMessage{Type: "pong", Payload: m.Payload}) // the next read fails too
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch id, earlier := m.ID, s.running[m.ID]; m.Type {
	case "subscribe", "start":
		if earlier != "" { // in graphql-ws, an operation replaces the one that has its id
			s.unread = append(s.unread, socketMessage{Type: "stop", ID: earlier})
		}
		s.serial++
		m.ID = strconv.Itoa(s.serial) + ":" + id
		s.running[id] = m.ID
	case "complete", "stop":
		m.ID = earlier
		delete(s.running, id)
	}
	s.unread = append(s.unread, m)
}

// WriteJSON gives a message the client's id back. Its type is private to gqlgen, and going through JSON would copy
// each reply twice more.
func (s *checkedSocket) WriteJSON(message any) error {
	fields := reflect.ValueOf(message).Elem()
	own := fields.FieldByName("ID").String()
	if _, id, isOfOperation := strings.Cut(own, ":"); isOfOperation {
		if !s.admit(id, own, fields.FieldByName("Type").String()) {
			return nil
		}
		fields.FieldByName("ID").SetString(id)
	}
	return s.limitedSocket.WriteJSON(message)
}

// admit reports whether an operation's message is still to be sent, and frees the id if it is the last.
func (s *checkedSocket) admit(id, own, messageType string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.running[id]; current != own {
		return current == "" && messageType == "complete"
	}
	if messageType == "complete" || messageType == "error" {
		delete(s.running, id)
	}
	return true
}

func (s *checkedSocket) WriteClose(code int, reason string) error {
	// Every other breach of the protocol is caught before gqlgen sees it.
	if !s.isLegacy && code == transport.WebsocketCloseProtocolError && strings.HasSuffix(reason, "timeout") {
		code = closeInitTimeout
	}
	return s.limitedSocket.WriteClose(code, strings.ToValidUTF8(reason[:min(len(reason), maxCloseReasonBytes)], ""))
}
