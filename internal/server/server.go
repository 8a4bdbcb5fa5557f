// Package server puts the API, the signed URLs and the explorer behind one listener, with the rules that they
// share: who is answered, how much runs at once, and what is logged.
package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/lanceql/lanceql/internal/catalog"
	"github.com/lanceql/lanceql/internal/health"
	"github.com/lanceql/lanceql/internal/media/picture"
	"github.com/lanceql/lanceql/internal/query/role"
	"github.com/lanceql/lanceql/internal/server/admission"
	"github.com/lanceql/lanceql/internal/server/api"
	"github.com/lanceql/lanceql/internal/server/auth"
	"github.com/lanceql/lanceql/internal/server/blobs"
	"github.com/lanceql/lanceql/internal/server/metrics"
	"github.com/lanceql/lanceql/internal/signing"
	"github.com/lanceql/lanceql/internal/typed"
)

const (
	// idleTimeout is above the 60 s of common load balancers, which would otherwise reuse a connection as it closes.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 1 << 20 // a GET carries its query
	// minKeyBytes is the length below which a signing key could be guessed from one URL.
	minKeyBytes = 16
)

// Config is everything that a Server is made of. Its settings have passed their Validate.
type Config struct {
	Settings   Settings
	URLs       URLSettings
	Limits     api.Limits
	Thumbnails picture.Settings
	NoIndices  bool

	Catalog *catalog.Catalog
	// Roles are those that Typed was configured with.
	Roles role.Set
	// Typed and Health may be nil, for the defaults.
	Typed  *typed.Registry
	Health *health.Inspector
	// Presigner is used under Settings.RedirectBlobs.
	Presigner blobs.Presigner
	Version   string
}

// Server is a bound listener and its routes.
type Server struct {
	config   Config
	listener *net.TCPListener
	access   *access
	account  *admission.Account
	metrics  *metrics.Metrics
	routes   routes
	blobs    *blobs.Handler
	returned *returnedConns
	// base and prefix are --public-url and its path; both may be empty.
	base, prefix string

	// draining ends when shutdown begins, and subscriptions with it.
	draining context.Context
	drain    context.CancelFunc
	// stopped ends when the shutdown timeout has passed, or nothing is left to wait for.
	stopped context.Context
	cutOff  context.CancelFunc
	// hijacked counts the subscriptions and the downloads that net/http may have lost sight of.
	hijacked sync.WaitGroup
}

// Listen binds the address. Its errors tell an operator what to do. Serve must follow.
func Listen(ctx context.Context, c Config) (*Server, error) {
	public, err := c.URLs.publicURL()
	if err != nil {
		return nil, err
	}
	signer, err := signing.New(c.URLs.Keys()...)
	if err != nil {
		return nil, err
	}
	users, err := auth.New(ctx, c.Settings.Token, c.Settings.JWT, c.Roles)
	if err != nil {
		return nil, err
	}
	s := &Server{config: c}
	if s.listener, err = listen(ctx, &c.Settings, users.IsOpen()); err != nil {
		return nil, err
	}
	if s.access, err = newAccess(&c.Settings, users, public, s.address().IP.IsLoopback()); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	if public != nil {
		s.base, s.prefix = public.String(), public.Path
	}
	s.draining, s.drain = context.WithCancel(context.WithoutCancel(ctx))
	s.stopped, s.cutOff = context.WithCancel(context.WithoutCancel(ctx))
	s.returned = newReturnedConns(s.listener.Addr())
	s.account = admission.New(admission.Config{
		MemoryBytes: c.Settings.MaxMemoryBytes, Queries: c.Settings.MaxConcurrentQueries, QueueTimeout: c.Settings.QueueTimeout,
	})
	s.metrics = metrics.New(metrics.Sources{
		Version: c.Version, Cache: c.Catalog.Reader().CacheStats, ReservedBytes: s.account.ReservedBytes, Queued: s.account.Queued,
	})
	s.mount(signer)
	s.warnOfWeakKeys()
	return s, nil
}

func listen(ctx context.Context, s *Settings, isOpen bool) (*net.TCPListener, error) {
	address, err := s.listenAddress()
	if err != nil {
		return nil, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w); give --listen an address of this machine", address, err)
	}
	if !resolved.IP.IsLoopback() && isOpen && !s.AllowUnauthenticated {
		return nil, fmt.Errorf("listening on %s would let anyone who reaches this machine read every table; "+
			"pass --token, or --allow-unauthenticated if that is what you want", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
	const windowsAddressInUse = syscall.Errno(10048)
	switch {
	case err == nil:
		return listener.(*net.TCPListener), nil
	case errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddressInUse):
		host, _, _ := net.SplitHostPort(address)
		return nil, fmt.Errorf("%s is already in use; stop what is using it, or pick another port with --listen %s",
			address, net.JoinHostPort(host, fmt.Sprint(resolved.Port%65535+1)))
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("this user may not listen on %s; give --listen a port above 1023", address)
	default:
		return nil, fmt.Errorf("%w; give --listen an address of this machine", err)
	}
}

func (s *Server) warnOfWeakKeys() {
	keys := s.config.URLs.Keys()
	for i, key := range keys {
		if len(key) < minKeyBytes {
			slog.Warn("a signing key is short enough to guess; make one with `openssl rand -hex 32`", "position", i+1)
		}
	}
	if len(keys) == 0 && (s.base != "" || !s.address().IP.IsLoopback()) {
		slog.Warn("without --signing-key, URLs stop working at a restart, and on other replicas")
	}
}

func (s *Server) address() *net.TCPAddr { return s.listener.Addr().(*net.TCPAddr) }

// URL reaches the server from this machine.
func (s *Server) URL() string {
	address := *s.address()
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// Serve answers requests until ctx ends. It then refuses new connections, ends subscriptions, and gives running
// requests the shutdown timeout to finish.
func (s *Server) Serve(ctx context.Context) error {
	settings := &s.config.Settings
	web := &http.Server{
		Handler:        http.HandlerFunc(s.serveConn),
		ConnContext:    withConn,
		ReadTimeout:    settings.ClientTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	defer s.blobs.Close()
	defer s.cutOff()
	defer s.drain()
	defer s.returned.close()
	failed := make(chan error, 2)
	go func() { failed <- web.Serve(s.returned) }()
	go func() { failed <- web.Serve(stallListener{s.listener, settings.ClientTimeout}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	slog.Info("shutting down", "timeout", settings.ShutdownTimeout.String())
	s.drain()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), settings.ShutdownTimeout)
	defer cancel()
	if web.Shutdown(grace) != nil {
		slog.Warn("cutting off the requests that are still running")
		return web.Close()
	}
	// Shutdown does not wait for WebSockets, which are saying goodbye, or for downloads that were taken over.
	go func() {
		s.hijacked.Wait()
		cancel()
	}()
	<-grace.Done()
	return nil
}

// baseURL ignores X-Forwarded-* headers, which any client can send: behind a proxy, --public-url says.
func (s *Server) baseURL(r *http.Request) string {
	switch {
	case s.base != "":
		return s.base
	case r.Host == "":
		return s.URL()
	default:
		return "http://" + r.Host
	}
}
