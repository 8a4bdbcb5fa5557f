package bucket

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

func azureIdentity(s *settings, c *client) (azcore.TokenCredential, error) {
	options := azcore.ClientOptions{Transport: c.tokens}
	options.Cloud.ActiveDirectoryAuthorityHost = s.text(azureAuthority)
	tenant, id := s.text(azureTenant), s.text(azureClientID)
	managed := func(id azidentity.ManagedIDKind) (azcore.TokenCredential, error) {
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: id})
	}
	switch {
	case s.text(azureToken) != "":
		return fixedToken(s.text(azureToken)), nil
	case s.text(azureTokenFile) != "":
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, TenantID: tenant, ClientID: id, TokenFilePath: s.text(azureTokenFile),
		})
	case s.text(azureClientSecret) != "":
		return azidentity.NewClientSecretCredential(tenant, id, s.text(azureClientSecret),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	case s.flag(azureCLI):
		return azidentity.NewAzureCLICredential(nil)
	case s.text(azureResourceID) != "":
		return managed(azidentity.ResourceID(s.text(azureResourceID)))
	case s.text(azureObjectID) != "":
		return managed(azidentity.ObjectID(s.text(azureObjectID)))
	case s.givenAny(azureClientID):
		return managed(azidentity.ClientID(id))
	}
	return azidentity.NewDefaultAzureCredential(nil)
}

type fixedToken string

func (t fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(t), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

var challengedResource = regexp.MustCompile(`resource_id="?([^", ]+)`)

// withAzureTokens sends requests through azcore's bearer policy, which caches and renews tokens. A store
// that wants a token for another resource names it in a 401, and is asked again with one.
func withAzureTokens(identity azcore.TokenCredential, c *client) func(*http.Request) (*http.Response, error) {
	var scope atomic.Pointer[string]
	scope.Store(new("https://storage.azure.com/.default"))
	onRequest := func(_ *policy.Request, authorize func(policy.TokenRequestOptions) error) error {
		return authorize(policy.TokenRequestOptions{Scopes: []string{*scope.Load()}})
	}
	onChallenge := func(r *policy.Request, response *http.Response, authorize func(policy.TokenRequestOptions) error) error {
		refusal := newStatusError(response)
		resource := challengedResource.FindStringSubmatch(response.Header.Get("Www-Authenticate"))
		if resource == nil {
			return refusal
		}
		scope.Store(new(strings.TrimSuffix(resource[1], "/.default") + "/.default"))
		return onRequest(r, authorize)
	}
	bearer := runtime.NewBearerTokenPolicy(identity, nil, &policy.BearerTokenOptions{
		AuthorizationHandler:            policy.AuthorizationHandler{OnRequest: onRequest, OnChallenge: onChallenge},
		InsecureAllowCredentialWithHTTP: true, // settings.endpoint has decided.
	})
	pipeline := runtime.NewPipeline("", "", runtime.PipelineOptions{PerRetry: []policy.Policy{bearer}}, &policy.ClientOptions{
		Transport: c, Retry: policy.RetryOptions{MaxRetries: -1}, Telemetry: policy.TelemetryOptions{Disabled: true},
	})
	return func(r *http.Request) (*http.Response, error) {
		wrapped, err := runtime.NewRequestFromRequest(r)
		if err != nil {
			return nil, err
		}
		runtime.SkipBodyDownload(wrapped)
		return pipeline.Do(wrapped)
	}
}

// sharedKeyHeaders are the standard headers that a Shared Key signature covers, in its order.
var sharedKeyHeaders = []string{
	"Content-Encoding", "Content-Language", "Content-Length", "Content-Md5", "Content-Type", "Date",
	"If-Modified-Since", "If-Match", "If-None-Match", "If-Unmodified-Since", "Range",
}

// signWithSharedKey follows https://learn.microsoft.com/rest/api/storageservices/authorize-with-shared-key.
func (d *azureDriver) signWithSharedKey(r *http.Request) {
	r.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
	lines := []string{r.Method}
	for _, name := range sharedKeyHeaders {
		lines = append(lines, r.Header.Get(name))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+r.Header.Get(name))
		}
	}
	lines = append(lines, "/"+d.target.account+r.URL.EscapedPath())
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	r.Header.Set("Authorization", "SharedKey "+d.target.account+":"+d.signature(lines...))
}

// presign makes a service SAS for one blob: https://learn.microsoft.com/rest/api/storageservices/create-service-sas.
func (d *azureDriver) presign(_ context.Context, key string, o PresignOptions) (string, error) {
	if d.sharedKey == nil {
		return "", errCannotSign
	}
	const permissions, resourceType = "r", "b"
	expiry := time.Now().UTC().Add(o.Lifetime).Format(time.RFC3339)
	resource := "/blob/" + d.target.account + "/" + d.target.container + "/" + strings.ReplaceAll(key, `\`, "/")
	signature := d.signature(
		permissions, "" /* start */, expiry, resource,
		"" /* stored policy */, "" /* addresses */, "" /* protocol */, azureVersion, resourceType,
		"" /* snapshot */, "" /* encryption scope */, "" /* Cache-Control */, o.ContentDisposition,
		"" /* Content-Encoding */, "" /* Content-Language */, o.ContentType,
	)
	query := queryOf("sv", azureVersion, "sp", permissions, "sr", resourceType, "se", expiry,
		"rscd", o.ContentDisposition, "rsct", o.ContentType, "sig", signature)
	return d.target.containerURL() + "/" + escapePath(key) + "?" + encodeQuery(query), nil
}

func (d *azureDriver) signature(lines ...string) string {
	mac := hmac.New(sha256.New, d.sharedKey)
	mac.Write([]byte(strings.Join(lines, "\n")))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
