package auth

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"golang.org/x/time/rate"
)

const (
	// refreshInterval is how long a key that the provider has withdrawn may still be trusted.
	refreshInterval = 5 * time.Minute
	// Tokens with an unknown key id cause up to unknownKeyBurst fetches at once, and then one in each unknownKeyInterval.
	unknownKeyBurst    = 3
	unknownKeyInterval = 10 * time.Second
	// fetchTimeout also bounds how long a request waits for its turn to fetch.
	fetchTimeout = 3 * time.Second
)

// followKeys starts also while the provider is down.
func followKeys(ctx context.Context, url string) (keyfunc.Keyfunc, error) {
	fetched, err := jwkset.NewStorageFromHTTP(url, jwkset.HTTPClientStorageOptions{
		Ctx: ctx, HTTPTimeout: fetchTimeout, RefreshInterval: refreshInterval, NoErrorReturnFirstHTTPReq: true,
		Storage: keptKeys{jwkset.NewMemoryStorage()},
		RefreshErrorHandler: func(ctx context.Context, err error) {
			slog.WarnContext(ctx, "cannot fetch --jwks-url; the keys that are known stay in use", "error", err)
		},
	})
	if err != nil {
		return nil, err
	}
	keys, err := jwkset.NewHTTPClient(jwkset.HTTPClientOptions{
		HTTPURLs: map[string]jwkset.Storage{url: fetched}, RateLimitWaitMax: fetchTimeout,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(unknownKeyInterval), unknownKeyBurst),
	})
	if err != nil {
		return nil, err
	}
	return keyfunc.New(keyfunc.Options{Ctx: ctx, Storage: keys, UseWhitelist: []jwkset.USE{jwkset.UseSig, ""}})
}

// keptKeys takes JSON with no keys for a failure, since a proxy may answer 200 for a provider that is down.
type keptKeys struct{ jwkset.Storage }

func (k keptKeys) KeyReplaceAll(ctx context.Context, keys []jwkset.JWK) error {
	if len(keys) == 0 {
		return errors.New("the answer holds no keys; is the URL the provider's jwks_uri?")
	}
	return k.Storage.KeyReplaceAll(ctx, keys)
}
