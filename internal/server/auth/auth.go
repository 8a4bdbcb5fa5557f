// Package auth says whom a request is for, from its Authorization header: the holder of --token, or a user with a role.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
)

// Authenticator is safe for concurrent use.
type Authenticator struct {
	tokenDigest []byte // nil without --token
	roles       role.Set
	jwt         *verifier // nil if JWTs are not taken
}

// New starts to follow the provider's keys, if there is one, until ctx ends. token is that of --token, or empty.
func New(ctx context.Context, token string, settings Settings, roles role.Set) (a *Authenticator, err error) {
	a = &Authenticator{roles: roles}
	if token != "" {
		digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
		a.tokenDigest = digest[:]
	}
	switch {
	case settings.takesJWTs() && len(roles) == 0:
		return nil, errors.New("a JWT's user needs a role; add `roles` to the file that --config names")
	case settings.takesJWTs():
		a.jwt, err = newVerifier(ctx, settings)
	case len(roles) > 0 && token == "" && roles.Find(role.Anonymous) == nil:
		return nil, errors.New("--config has roles, and no request could have one; pass --jwks-url or --jwt-secret")
	}
	return a, err
}

// IsOpen reports whether every request may read everything.
func (a *Authenticator) IsOpen() bool { return a.tokenDigest == nil && len(a.roles) == 0 }

// User gives the zero User for the holder of --token. A header that is not accepted is an error, and never anonymous.
func (a *Authenticator) User(ctx context.Context, header string) (role.User, error) {
	if anonymous := a.roles.Find(role.Anonymous); a.IsOpen() || header == "" && anonymous != nil {
		return role.User{Role: anonymous}, nil
	}
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return role.User{}, errcode.New(errcode.Unauthenticated, "this server needs a token: send the header `Authorization: Bearer TOKEN`")
	}
	token = strings.TrimSpace(token)
	// Digests are compared, so that timing shows not even a length.
	switch digest := sha256.Sum256([]byte(token)); {
	case subtle.ConstantTimeCompare(digest[:], a.tokenDigest) == 1:
		return role.User{}, nil
	case a.jwt == nil:
		return role.User{}, errcode.New(errcode.Unauthenticated, "the token is not this server's")
	}
	claims, expires, err := a.jwt.verify(ctx, token)
	if err != nil {
		return role.User{}, err
	}
	own, err := a.roleOf(claims.Get(a.jwt.roleClaim))
	return role.User{Role: own, Claims: claims, Expires: expires}, err
}

// roleOf takes a role's name, or a list of names, of which the first in the configuration counts.
func (a *Authenticator) roleOf(claim any) (*role.Role, error) {
	var names []string
	switch claim := claim.(type) {
	case nil:
		names = []string{role.Default}
	case string:
		names = []string{claim}
	case []any:
		for _, item := range claim {
			if name, ok := item.(string); ok {
				names = append(names, name)
			}
		}
	}
	if found := a.roles.Find(names...); found != nil {
		return found, nil
	}
	return nil, errcode.New(errcode.Forbidden, "this server has no role %.100q, which the token's claim %q gives", strings.Join(names, " or "), a.jwt.roleClaim)
}
