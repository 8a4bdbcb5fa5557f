package auth

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
)

// Settings are the flags of `lanceql serve` that let users bring their own tokens.
type Settings struct {
	JWKSURL      string   `name:"jwks-url" placeholder:"URL" help:"Take JWTs that are signed with the public keys at this URL. Their roles are in --config."`
	JWTSecret    string   `name:"jwt-secret" placeholder:"SECRET" help:"Take JWTs that are signed with HS256 and this secret."`
	JWTIssuer    string   `name:"jwt-issuer" placeholder:"ISS" help:"The issuer that a JWT must have."`
	JWTAudience  []string `name:"jwt-audience" placeholder:"AUD" help:"An audience that a JWT must have. Repeatable: any one is enough."`
	JWTRoleClaim string   `name:"jwt-role-claim" default:"role" placeholder:"CLAIM" help:"The claim that names a JWT's role (default: ${default}). Without it the role is 'user'."`
}

func (s *Settings) takesJWTs() bool { return s.JWKSURL != "" || s.JWTSecret != "" }

// Validate says what to change.
func (s *Settings) Validate() error {
	u, err := url.Parse(s.JWKSURL)
	switch {
	case s.JWKSURL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == ""):
		return errors.New("--jwks-url must be a URL, such as https://example.com/.well-known/jwks.json")
	case s.JWTSecret != "" && strings.TrimSpace(s.JWTSecret) == "":
		return errors.New("--jwt-secret is blank")
	case !s.takesJWTs() && (s.JWTIssuer != "" || len(s.JWTAudience) > 0):
		return errors.New("--jwt-issuer and --jwt-audience need --jwks-url or --jwt-secret")
	}
	return nil
}

const (
	// minSecretBytes is the least that RFC 7518 allows for HS256.
	minSecretBytes = 32
	// clockSkew is how far the provider's clock may be ahead of ours.
	clockSkew = time.Minute
)

var publicKeyMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

type verifier struct {
	parser    *jwt.Parser
	secret    []byte
	keys      keyfunc.Keyfunc
	roleClaim string
}

func newVerifier(ctx context.Context, s Settings) (v *verifier, err error) {
	v = &verifier{secret: []byte(strings.TrimSpace(s.JWTSecret)), roleClaim: cmp.Or(s.JWTRoleClaim, "role")}
	var methods []string
	if s.JWTSecret != "" {
		if methods = []string{jwt.SigningMethodHS256.Name}; len(v.secret) < minSecretBytes {
			slog.Warn("--jwt-secret is short enough to guess from one token; use at least 32 random bytes")
		}
	}
	if s.JWKSURL != "" {
		if methods = append(methods, publicKeyMethods...); s.JWTIssuer == "" || len(s.JWTAudience) == 0 {
			slog.Warn("without --jwt-issuer and --jwt-audience, a token that the provider made for another application is accepted too")
		}
		v.keys, err = followKeys(ctx, s.JWKSURL)
	}
	v.parser = jwt.NewParser(jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew), jwt.WithJSONNumber(),
		jwt.WithIssuer(s.JWTIssuer), jwt.WithAudience(s.JWTAudience...))
	return v, err
}

func (v *verifier) verify(ctx context.Context, token string) (role.Claims, time.Time, error) {
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(token, claims, func(t *jwt.Token) (any, error) {
		if t.Method == jwt.SigningMethodHS256 { // a published key is never a secret
			return v.secret, nil
		}
		return v.keys.KeyfuncCtx(ctx)(t)
	})
	if errors.Is(err, keyfunc.ErrKeyfunc) {
		slog.DebugContext(ctx, "no key fits a JWT", "error", err)
		return nil, time.Time{}, errcode.New(errcode.Unauthenticated, "the token is not signed with a key that this server has from --jwks-url")
	}
	if err != nil {
		return nil, time.Time{}, errcode.New(errcode.Unauthenticated, "the token is refused: %.200s", err.Error())
	}
	expires, _ := claims.GetExpirationTime() // the parser has checked it, with a leeway that only a start deserves
	if !time.Now().Before(expires.Time) {
		return nil, time.Time{}, role.ErrExpired
	}
	return role.Claims(claims), expires.Time, nil
}
