package server

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/coder/websocket"
	"github.com/golang-jwt/jwt/v5"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

// provider publishes keys on loopback.
type provider struct {
	*httptest.Server
	t *testing.T
	// answer is the body that it sends. An empty one is a 503.
	answer  atomic.Pointer[string]
	fetches atomic.Int64
}

func newProvider(t *testing.T, keys map[string]any) *provider {
	p := &provider{t: t}
	p.publish(keys)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if p.fetches.Add(1); *p.answer.Load() == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = fmt.Fprint(w, *p.answer.Load())
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *provider) publish(keys map[string]any) {
	var set jwkset.JWKSMarshal
	for id, key := range keys {
		published, err := jwkset.NewJWKFromKey(key, jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: id}})
		must(p.t, err)
		set.Keys = append(set.Keys, published.Marshal())
	}
	text, err := json.Marshal(set)
	must(p.t, err)
	p.answer.Store(new(string(text)))
}

const catsAndDogs = `
roles:
  user: {items: {filter: {column: label, eq: {claim: sub}}}}
  anonymous: {items: {filter: {column: id, lt: 3}}}
`

func (p *provider) serve() *running {
	return start(p.t, testtables.Dir(p.t), withConfig(p.t, catsAndDogs), func(s *setup) {
		s.Settings.Token, s.Settings.JWT.JWKSURL, s.Settings.JWT.JWTIssuer, s.Settings.JWT.JWTAudience = "admin", p.URL, "issuer", []string{"other", "ours"}
	})
}

// token is a good one, but for changes. A nil value takes a claim away.
func (p *provider) token(method jwt.SigningMethod, id string, key any, changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "cat", "iss": "issuer", "aud": []string{"ours"}, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = id
	signed, err := token.SignedString(key)
	must(p.t, err)
	return signed
}

func (s *running) rowCountAs(token string) reply {
	return s.as(token, "/graphql", `{ server { role } table(name: "items") { rowCount } }`)
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func TestWhichTokensAreAccepted(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	key := newKey(t)
	p := newProvider(t, map[string]any{"rsa": rsaKey, "ec": key, "ed": edKey})
	s := p.serve()
	changed := func(changes jwt.MapClaims) string { return p.token(jwt.SigningMethodES256, "ec", key, changes) }
	for _, token := range []string{
		changed(nil), changed(jwt.MapClaims{"aud": "ours", "nbf": time.Now().Add(20 * time.Second).Unix()}),
		p.token(jwt.SigningMethodRS256, "rsa", rsaKey, nil), p.token(jwt.SigningMethodEdDSA, "ed", edKey, nil),
	} {
		s.rowCountAs(token).has(t, "data.table.rowCount", "90").has(t, "data.server.role", "user")
	}
	s.rowCountAs("").has(t, "data.table.rowCount", "3").has(t, "data.server.role", "anonymous")
	s.rowCountAs("admin").has(t, "data.table.rowCount", "300").has(t, "data.server.role", "<nil>")
	s.rowCountAs(changed(jwt.MapClaims{"role": "admin"})).want(t, http.StatusForbidden)
	s.rowCountAs(changed(jwt.MapClaims{"role": 1})).want(t, http.StatusForbidden)
	get(t, s.URL()+"/metrics").want(t, http.StatusUnauthorized)
	get(t, s.URL()+"/metrics", bearer(changed(nil))...).want(t, http.StatusForbidden)
	get(t, s.URL()+"/metrics", bearer("admin")...).want(t, http.StatusOK)

	public, err := x509.MarshalPKIXPublicKey(&rsaKey.PublicKey)
	must(t, err)
	for name, token := range map[string]string{
		"no algorithm":             p.token(jwt.SigningMethodNone, "rsa", jwt.UnsafeAllowNoneSignatureType, nil),
		"a public key as a secret": p.token(jwt.SigningMethodHS256, "rsa", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), nil),
		"an empty secret":          p.token(jwt.SigningMethodHS256, "rsa", []byte{}, nil),
		"another key":              p.token(jwt.SigningMethodES256, "ec", newKey(t), nil),
		"another issuer":           changed(jwt.MapClaims{"iss": "other"}),
		"another audience":         changed(jwt.MapClaims{"aud": "theirs"}),
		"no audience":              changed(jwt.MapClaims{"aud": nil}),
		"no expiry":                changed(jwt.MapClaims{"exp": nil}),
		"expired":                  changed(jwt.MapClaims{"exp": time.Now().Unix() - 1}),
		"not yet valid":            changed(jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"no JWT":                   "undefined",
		"blank":                    " ",
	} {
		if r := s.rowCountAs(token); r.status != http.StatusUnauthorized || r.code() != "UNAUTHENTICATED" || r.header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s: %d, %s", name, r.status, r.body)
		}
	}
}

func TestKeysRotateAndOutliveTheirProvider(t *testing.T) {
	old, fresh := newKey(t), newKey(t)
	p := newProvider(t, map[string]any{"old": old})
	s, started := p.serve(), time.Now()
	ask := func(id string, key any) reply { return s.rowCountAs(p.token(jwt.SigningMethodES256, id, key, nil)) }
	ask("old", old).want(t, http.StatusOK)
	if p.fetches.Load() != 1 {
		t.Errorf("a known key took %d fetches", p.fetches.Load())
	}
	p.publish(map[string]any{"fresh": fresh})
	ask("fresh", fresh).want(t, http.StatusOK)
	for _, answer := range []string{"", `{"error": "down"}`} {
		p.answer.Store(&answer)
		ask("old", old).want(t, http.StatusUnauthorized)
		ask("fresh", fresh).want(t, http.StatusOK)
	}
	for i := range 50 {
		ask(fmt.Sprint("unknown", i), old).want(t, http.StatusUnauthorized)
	}
	if fetches, allowed := p.fetches.Load(), 4+int64(time.Since(started)/(10*time.Second)); fetches < 4 || fetches > allowed {
		t.Errorf("%d fetches", fetches)
	}
}

func TestTheServerStartsWhileTheProviderIsDown(t *testing.T) {
	key := newKey(t)
	p := newProvider(t, nil)
	p.answer.Store(new(""))
	s := p.serve()
	p.publish(map[string]any{"k": key})
	s.rowCountAs(p.token(jwt.SigningMethodES256, "k", key, nil)).has(t, "data.table.rowCount", "90")
}

func TestASubscriptionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s := start(t, testtables.Dir(t), withSecret, withConfig(t, catsAndDogs))
	token := sign(t, map[string]any{"sub": "cat", "exp": time.Now().Unix() + 5})
	const watch = `subscription { items { rowCount } }`
	next := s.listen(token, "/graphql/typed", watch)
	conn, _, err := websocket.Dial(t.Context(), s.URL()+"/graphql/typed", &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}}) //nolint:bodyclose // Dial does
	must(t, err)
	exchange := func(format string, args ...any) reply {
		must(t, conn.Write(t.Context(), websocket.MessageText, fmt.Appendf(nil, format, args...)))
		for {
			_, body, err := conn.Read(t.Context())
			if must(t, err); !strings.Contains(string(body), `"complete"`) && !strings.Contains(string(body), `"ping"`) {
				return reply{body: body}
			}
		}
	}
	exchange(`{"type": "connection_init", "payload": {"Authorization": "Bearer %s"}}`, token).has(t, "type", "connection_ack")
	exchange(`{"type": "subscribe", "id": "1", "payload": {"query": "{ items { rowCount } }"}}`).has(t, "payload.data.items.rowCount", "90")
	exchange(`{"type": "subscribe", "id": "2", "payload": {"query": %q}}`, watch).has(t, "type", "error").has(t, "payload.0.extensions.code", "UNAUTHENTICATED")
	for err == nil {
		_, _, err = conn.Read(t.Context())
	}
	reply{body: next()}.fails(t, "UNAUTHENTICATED")
	if rest := next(); len(rest) > 0 {
		t.Errorf("the stream went on with %s", rest)
	}
}
