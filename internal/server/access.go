package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lanceql/lanceql/internal/errcode"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/auth"
	"github.com/lanceql/lanceql/internal/server/httperror"
)

// access decides who is answered.
type access struct {
	users      *auth.Authenticator
	hosts      []string
	anyHost    bool
	anyAddress bool
	origins    []string
}

func newAccess(s *Settings, users *auth.Authenticator, public *url.URL, loopback bool) (*access, error) {
	a := &access{users: users, anyAddress: !loopback, anyHost: !loopback && len(s.AllowHost) == 0}
	for _, host := range s.AllowHost {
		a.hosts = append(a.hosts, hostName(strings.TrimSpace(host)))
	}
	origins := slices.Clone(s.CORSOrigin)
	if public != nil {
		a.hosts = append(a.hosts, hostName(public.Host))
		origins = append(origins, public.Scheme+"://"+public.Host)
	}
	for _, typed := range origins {
		origin, err := parseOrigin(typed)
		if err != nil {
			return nil, err
		}
		a.origins = append(a.origins, origin)
	}
	return a, nil
}

// requireUser puts the request's user in its context.
func (a *access) requireUser(next http.Handler) http.Handler {
	if a.users.IsOpen() {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, err := a.users.User(r.Context(), r.Header.Get("Authorization"))
		if err != nil {
			refuseUser(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(role.WithUser(r.Context(), user)))
	})
}

// requireToken admits no role.
func (a *access) requireToken(next http.Handler) http.Handler {
	return a.requireUser(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := errcode.Forbidden
		if r.Header.Get("Authorization") == "" {
			code = errcode.Unauthenticated
		}
		if role.UserOf(r.Context()).Role != nil {
			refuseUser(w, r, errcode.New(code, "this is not for a role; send the server's --token"))
			return
		}
		next.ServeHTTP(w, r)
	}))
}

func refuseUser(w http.ResponseWriter, r *http.Request, err error) {
	if errcode.Of(err) == errcode.Unauthenticated {
		w.Header().Set("WWW-Authenticate", `Bearer realm="lanceql"`)
	}
	httperror.Write(w, r, err)
}

// checkHost stops DNS rebinding, by which a web page reads a server on its visitor's own machine.
func (a *access) checkHost(header string) error {
	host := hostName(header)
	if a.anyHost || host == "" || isLocalhost(host) || matchesAny(a.hosts, host) {
		return nil
	}
	if _, err := netip.ParseAddr(host); err == nil && a.anyAddress { // health checks come by address
		return nil
	}
	return errcode.New(errcode.Forbidden, "this server does not answer to the host %q; start it with --public-url or --allow-host", host)
}

// hostName drops the port, an address's brackets and a name's final dot.
func hostName(hostPort string) string {
	if host, _, err := net.SplitHostPort(hostPort); err == nil {
		hostPort = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(hostPort, "[]"), "."))
}

func isLocalhost(host string) bool {
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}

// matchesAny takes patterns with at most one "*".
func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		before, after, wild := strings.Cut(pattern, "*")
		if !wild {
			return pattern == text
		}
		rest, ok := strings.CutPrefix(text, before)
		return ok && strings.HasSuffix(rest, after)
	})
}
