package role

import (
	"context"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/errcode"
)

// User is whom a request is for. The zero value has no role, and sees everything.
type User struct {
	Role   *Role
	Claims Claims
	// Expires is zero for a user who has no token.
	Expires time.Time
}

// Claims are those of a token. Their numbers are json.Number.
type Claims map[string]any

// Get finds a claim by its whole name, or else by a dotted path into objects. It is nil for one that is missing.
func (c Claims) Get(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	for dot := range len(name) {
		if inner, ok := c[name[:dot]].(map[string]any); ok && strings.HasPrefix(name[dot:], ".") {
			return Claims(inner).Get(name[dot+1:])
		}
	}
	return nil
}

// ErrExpired is the cause with which a context of UntilExpiry ends.
var ErrExpired = errcode.New(errcode.Unauthenticated, "the token has expired; get a new one")

// UntilExpiry gives a context that ends when the user's token does.
func (u User) UntilExpiry(ctx context.Context) (context.Context, context.CancelFunc) {
	if u.Expires.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, u.Expires, ErrExpired)
}

type userKey struct{}

// WithUser carries a user across net/http and gqlgen, which pass on only a context.
func WithUser(ctx context.Context, u User) context.Context {
	return context.WithValue(ctx, userKey{}, u)
}

// UserOf gives what WithUser was given.
func UserOf(ctx context.Context) User {
	u, _ := ctx.Value(userKey{}).(User)
	return u
}
