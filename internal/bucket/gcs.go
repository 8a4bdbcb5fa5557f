package bucket

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2"
	googleauth "golang.org/x/oauth2/google"
	googleoption "google.golang.org/api/option"

	"github.com/lanceql/lanceql/lance"
)

var (
	googleKeyFile = spelled("google_service_account", "google_service_account_path", "service_account", "service_account_path",
		"google_application_credentials", "application_credentials")
	googleKey       = spelled("google_service_account_key", "service_account_key")
	googleToken     = spelled("google_storage_token", "google_bearer_token", "bearer_token")
	googleEndpoint  = spelled("google_base_url", "base_url")
	googleEmulator  = spelled("storage_emulator_host")
	googleAnonymous = spelled("google_skip_signature", "skip_signature")
)

// googleAccount is a credentials file. Lance adds the last two fields to it, for emulators.
type googleAccount struct {
	Type         string `json:"type"`
	ClientEmail  string `json:"client_email"`
	PrivateKey   string `json:"private_key"`
	BaseURL      string `json:"gcs_base_url"`
	DisableOAuth bool   `json:"disable_oauth"`

	text []byte
}

func readGoogleAccount(s *settings) (account googleAccount, err error) {
	account.text = []byte(s.text(googleKey))
	if path := s.text(googleKeyFile); path != "" && (len(account.text) == 0 || s.givenAny(googleKeyFile)) {
		if account.text, err = os.ReadFile(path); err != nil {
			return account, &failure{kind: lance.ErrForbidden, message: "the Google credentials file cannot be read"}
		}
	}
	if len(account.text) > 0 && json.Unmarshal(account.text, &account) != nil {
		return account, &failure{kind: lance.ErrForbidden, message: "the Google credentials are not a JSON object"}
	}
	return account, nil
}

func openGCS(ctx context.Context, name string, s *settings, c *client) (*cloud, error) {
	account, err := readGoogleAccount(s)
	if err != nil {
		return nil, err
	}
	endpoint := s.endpoint(googleEndpoint, cmp.Or(s.text(googleEndpoint), account.BaseURL))
	anonymous := s.flag(googleAnonymous) || account.DisableOAuth
	if emulator := s.text(googleEmulator); endpoint == "" && emulator != "" {
		if !strings.Contains(emulator, "://") {
			emulator = "http://" + emulator
		}
		endpoint, anonymous = strings.TrimRight(emulator, "/"), true
	}
	endpoint = cmp.Or(endpoint, "https://storage.googleapis.com")
	if s.err != nil {
		return nil, s.err
	}

	authorized := *c.recording
	if !anonymous {
		tokens, err := googleTokens(context.WithValue(ctx, oauth2.HTTPClient, c.plain), s, &account)
		if err != nil {
			return nil, err
		}
		authorized.Transport = &oauth2.Transport{Source: tokens, Base: c.recording.Transport}
	}
	// Without WithoutAuthentication the SDK looks for credentials of its own, at the metadata server too.
	sdk, err := storage.NewClient(ctx, googleoption.WithHTTPClient(&authorized), googleoption.WithoutAuthentication(),
		googleoption.WithEndpoint(endpoint+"/storage/v1/"), storage.WithDisabledClientMetrics())
	if err != nil {
		return nil, invalid("the Google Cloud Storage endpoint is not a URL")
	}
	sdk.SetRetry(storage.WithPolicy(storage.RetryNever))
	opened, err := gcsblob.OpenBucket(ctx, nil, name, &gcsblob.Options{Client: sdk})
	if err != nil {
		return nil, err
	}
	b := &cloud{
		Bucket:  opened,
		statTag: func(a *blob.Attributes) string { return generation(a.As) },
		listTag: func(entry *blob.ListObject) string { return generation(entry.As) },
	}
	if strings.Contains(account.PrivateKey, "PRIVATE KEY") && account.ClientEmail != "" {
		b.presign = func(_ context.Context, key string, o PresignOptions) (string, error) {
			return account.sign(endpoint, name, key, o)
		}
	}
	return b, nil
}

func generation(as func(any) bool) string {
	var attributes storage.ObjectAttrs
	as(&attributes)
	return strconv.FormatInt(attributes.Generation, 10)
}

// googleTokens falls back on Application Default Credentials, and then fills in account from them.
func googleTokens(ctx context.Context, s *settings, account *googleAccount) (oauth2.TokenSource, error) {
	if token := s.text(googleToken); token != "" {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), nil
	}
	if len(account.text) > 0 {
		found, err := googleauth.CredentialsFromJSONWithType(ctx, account.text, googleauth.CredentialsType(account.Type), storage.ScopeReadOnly)
		if err != nil {
			return nil, err
		}
		return found.TokenSource, nil
	}
	found, err := googleauth.FindDefaultCredentials(ctx, storage.ScopeReadOnly)
	if err != nil {
		return nil, err
	}
	_ = json.Unmarshal(found.JSON, account) // the metadata server's credentials have no file, and cannot sign
	return found.TokenSource, nil
}

func (a *googleAccount) sign(endpoint, bucket, key string, o PresignOptions) (string, error) {
	host, err := url.Parse(endpoint)
	if err != nil {
		return "", err
	}
	overrides := url.Values{}
	if o.ContentType != "" {
		overrides.Set("response-content-type", o.ContentType)
	}
	if o.ContentDisposition != "" {
		overrides.Set("response-content-disposition", o.ContentDisposition)
	}
	return storage.SignedURL(bucket, key, &storage.SignedURLOptions{
		Scheme:          storage.SigningSchemeV4,
		Method:          http.MethodGet,
		Expires:         time.Now().Add(o.Lifetime),
		GoogleAccessID:  a.ClientEmail,
		PrivateKey:      []byte(a.PrivateKey),
		QueryParameters: overrides,
		Hostname:        host.Host,
		Insecure:        host.Scheme == "http",
	})
}
