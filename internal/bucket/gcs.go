package bucket

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	googleauth "golang.org/x/oauth2/google"
)

var gcsProvider = &provider{name: "Google Cloud Storage", credentialsHint: "GOOGLE_SERVICE_ACCOUNT or GOOGLE_APPLICATION_CREDENTIALS", open: openGCS}

const googleScope = "https://www.googleapis.com/auth/devstorage.read_only"

var (
	googleKeyFile = defineOption("google_service_account", "google_service_account_path", "service_account", "service_account_path",
		"google_application_credentials", "application_credentials")
	googleKey       = defineOption("google_service_account_key", "service_account_key")
	googleToken     = defineOption("google_storage_token", "google_bearer_token", "bearer_token")
	googleEndpoint  = defineOption("google_base_url", "base_url")
	googleEmulator  = defineOption("storage_emulator_host")
	googleAnonymous = defineOption("google_skip_signature", "skip_signature")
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
			return account, forbidden("the Google credentials file cannot be read")
		}
	}
	if len(account.text) > 0 && json.Unmarshal(account.text, &account) != nil {
		return account, forbidden("the Google credentials are not a JSON object")
	}
	return account, nil
}

// gcsDriver reads through the XML API, and describes and lists through the JSON API, which gives generations.
type gcsDriver struct {
	client  *client
	account googleAccount
	tokens  oauth2.TokenSource // nil for a public bucket
	// xmlURL and jsonURL are the bucket's objects in each API.
	xmlURL, jsonURL string
}

func openGCS(ctx context.Context, name string, s *settings, c *client) (driver, error) {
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
	base, err := url.Parse(endpoint)
	if err != nil {
		return nil, invalid("the Google Cloud Storage endpoint is not a URL")
	}
	d := &gcsDriver{
		client: c, account: account,
		xmlURL:  base.Scheme + "://" + base.Host + "/" + name,
		jsonURL: endpoint + "/storage/v1/b/" + name + "/o",
	}
	if !anonymous {
		if d.tokens, err = googleTokens(context.WithValue(ctx, oauth2.HTTPClient, c.tokens), s, &d.account, googleScope); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// googleTokens falls back on Application Default Credentials, and then fills in account from them.
func googleTokens(ctx context.Context, s *settings, account *googleAccount, scope string) (oauth2.TokenSource, error) {
	if token := s.text(googleToken); token != "" {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), nil
	}
	if len(account.text) > 0 {
		found, err := googleauth.CredentialsFromJSONWithType(ctx, account.text, googleauth.CredentialsType(account.Type), scope)
		if err != nil {
			return nil, err
		}
		return found.TokenSource, nil
	}
	found, err := googleauth.FindDefaultCredentials(ctx, scope)
	if err != nil {
		return nil, err
	}
	_ = json.Unmarshal(found.JSON, account) // the metadata server's credentials have no file, and cannot sign
	return found.TokenSource, nil
}

func (d *gcsDriver) send(ctx context.Context, r request) (*http.Response, error) {
	return d.sendTo(ctx, d.xmlURL, r)
}

func (d *gcsDriver) sendTo(ctx context.Context, target string, r request) (*http.Response, error) {
	if r.key != "" {
		target += "/" + escapeSegment(r.key)
	}
	out, err := r.toHTTP(ctx, target)
	if err != nil {
		return nil, err
	}
	if d.tokens != nil {
		token, err := d.tokens.Token()
		if err != nil {
			return nil, err
		}
		token.SetAuthHeader(out)
	}
	return requireSuccess(d.client.Do(out))
}

func (d *gcsDriver) getJSON(ctx context.Context, key string, query url.Values, value any) error {
	query.Set("alt", "json")
	query.Set("prettyPrint", "false")
	response, err := d.sendTo(ctx, d.jsonURL, request{method: http.MethodGet, key: key, query: query})
	if err != nil {
		return err
	}
	return decodeReply(response, json.Unmarshal, value)
}

type gcsObject struct {
	Name       string `json:"name"`
	Size       int64  `json:"size,string"`
	Generation int64  `json:"generation,string"`
	Updated    string `json:"updated"`
}

func (o gcsObject) entry() entry {
	modified, _ := parseTime(o.Updated) // Some emulators leave it out.
	return entry{key: o.Name, size: o.Size, modified: modified, version: strconv.FormatInt(o.Generation, 10)}
}

func (d *gcsDriver) stat(ctx context.Context, key string) (entry, error) {
	var object gcsObject
	err := d.getJSON(ctx, key, url.Values{}, &object)
	if err == nil && object.Name == "" {
		err = errMalformedReply
	}
	return object.entry(), err
}

func (d *gcsDriver) list(ctx context.Context, q listQuery) (page []entry, next string, err error) {
	var reply struct {
		Items         []gcsObject `json:"items"`
		Prefixes      []string    `json:"prefixes"`
		NextPageToken string      `json:"nextPageToken"`
	}
	query := queryOf("prefix", q.prefix, "delimiter", q.delimiter, "pageToken", q.token, "maxResults", strconv.Itoa(q.pageSize))
	if err := d.getJSON(ctx, "", query, &reply); err != nil {
		return nil, "", err
	}
	for _, object := range reply.Items {
		page = append(page, object.entry())
	}
	for _, prefix := range reply.Prefixes {
		page = append(page, entry{key: prefix, isPrefix: true})
	}
	return page, reply.NextPageToken, nil
}

// presign makes a V4 signed URL: https://cloud.google.com/storage/docs/authentication/signatures.
func (d *gcsDriver) presign(_ context.Context, key string, o PresignOptions) (string, error) {
	block, _ := pem.Decode([]byte(d.account.PrivateKey))
	if block == nil || d.account.ClientEmail == "" {
		return "", errCannotSign
	}
	privateKey, err := parseRSAKey(block.Bytes)
	if err != nil {
		return "", err
	}
	target, err := url.Parse(d.xmlURL + "/" + escapePath(key))
	if err != nil {
		return "", err
	}
	const algorithm = "GOOG4-RSA-SHA256"
	now := time.Now().UTC()
	timestamp, scope := now.Format("20060102T150405Z"), now.Format("20060102")+"/auto/storage/goog4_request"
	query := o.responseOverrides()
	query.Set("X-Goog-Algorithm", algorithm)
	query.Set("X-Goog-Credential", d.account.ClientEmail+"/"+scope)
	query.Set("X-Goog-Date", timestamp)
	query.Set("X-Goog-Expires", strconv.Itoa(int(o.Lifetime.Seconds())))
	query.Set("X-Goog-SignedHeaders", "host")
	target.RawQuery = encodeQuery(query)

	canonicalRequest := fmt.Appendf(nil, "GET\n%s\n%s\nhost:%s\n\nhost\nUNSIGNED-PAYLOAD", target.EscapedPath(), target.RawQuery, target.Hostname())
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%x", algorithm, timestamp, scope, sha256.Sum256(canonicalRequest)))
	signature, err := rsa.SignPKCS1v15(nil, privateKey, crypto.SHA256, digest[:])
	return fmt.Sprintf("%s&X-Goog-Signature=%x", target, signature), err
}

func parseRSAKey(der []byte) (*rsa.PrivateKey, error) {
	parsed, _ := x509.ParsePKCS8PrivateKey(der)
	if key, ok := parsed.(*rsa.PrivateKey); ok {
		return key, nil
	}
	return x509.ParsePKCS1PrivateKey(der)
}
