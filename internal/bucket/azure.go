package bucket

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"

	"github.com/lanceql/lanceql/lance"
)

var (
	azureAccount = spelled("azure_storage_account_name", "azure_storage_account", "account_name")
	azureKey     = spelled("azure_storage_account_key", "azure_storage_access_key", "azure_storage_master_key", "azure_storage_key",
		"account_key", "access_key", "master_key")
	azureSAS        = spelled("azure_storage_sas_key", "azure_storage_sas_token", "sas_key", "sas_token")
	azureToken      = spelled("azure_storage_token", "bearer_token", "token")
	azureConnection = spelled("azure_storage_connection_string")
	azureEndpoint   = spelled("azure_storage_endpoint", "azure_endpoint", "endpoint")
	azureEmulator   = spelled("azure_storage_use_emulator", "object_store_use_emulator", "use_emulator")
	azuriteURL      = spelled("azurite_blob_storage_url")
	azureFabric     = spelled("azure_use_fabric_endpoint", "use_fabric_endpoint")
	azureAnonymous  = spelled("azure_skip_signature", "skip_signature")

	azureClientID     = spelled("azure_storage_client_id", "azure_client_id", "client_id")
	azureClientSecret = spelled("azure_storage_client_secret", "azure_client_secret", "client_secret")
	azureTenant       = spelled("azure_storage_tenant_id", "azure_storage_authority_id", "azure_tenant_id", "azure_authority_id",
		"tenant_id", "authority_id")
	azureAuthority  = spelled("azure_storage_authority_host", "azure_authority_host", "authority_host")
	azureTokenFile  = spelled("azure_federated_token_file", "federated_token_file")
	azureCLI        = spelled("azure_use_azure_cli", "use_azure_cli")
	azureObjectID   = spelled("azure_object_id", "object_id")
	azureResourceID = spelled("azure_msi_resource_id", "msi_resource_id")
)

// The account that Microsoft publishes for its emulator.
const (
	EmulatorAccount = "devstoreaccount1"
	EmulatorKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// azureTarget is a container and the secrets that reach it without a token service.
type azureTarget struct {
	container, account, endpoint, key, sas string
}

// findAzureTarget takes "container" or "container@account".
func findAzureTarget(name string, s *settings) azureTarget {
	connection := map[string]string{}
	for part := range strings.SplitSeq(s.text(azureConnection), ";") {
		key, value, _ := strings.Cut(part, "=")
		connection[key] = value
	}
	name, host, _ := strings.Cut(name, "@")
	named, _, _ := strings.Cut(host, ".")
	t := azureTarget{
		container: name,
		account:   cmp.Or(named, s.text(azureAccount), connection["AccountName"]),
		endpoint:  s.endpoint(azureEndpoint, cmp.Or(s.text(azureEndpoint), connection["BlobEndpoint"])),
		key:       cmp.Or(s.text(azureKey), connection["AccountKey"]),
		sas:       strings.TrimPrefix(cmp.Or(s.text(azureSAS), connection["SharedAccessSignature"]), "?"),
	}
	switch {
	case s.flag(azureEmulator) || connection["UseDevelopmentStorage"] == "true":
		t.account = cmp.Or(t.account, EmulatorAccount)
		t.endpoint = cmp.Or(t.endpoint, strings.TrimRight(cmp.Or(s.text(azuriteURL), "http://127.0.0.1:10000"), "/")+"/"+t.account)
		if t.sas == "" {
			t.key = cmp.Or(t.key, EmulatorKey)
		}
	case t.account == "" && (t.endpoint == "" || t.key != ""):
		s.refuse(azureAccount, "set for az:// URLs")
	case s.flag(azureFabric):
		t.endpoint = cmp.Or(t.endpoint, "https://"+t.account+".blob.fabric.microsoft.com")
	default:
		t.endpoint = cmp.Or(t.endpoint, "https://"+t.account+".blob."+cmp.Or(connection["EndpointSuffix"], "core.windows.net"))
	}
	return t
}

func (t azureTarget) containerURL() string { return t.endpoint + "/" + t.container }

func openAzure(ctx context.Context, name string, s *settings, c *client) (*cloud, error) {
	target := findAzureTarget(name, s)
	anonymous := s.flag(azureAnonymous)
	if s.err != nil {
		return nil, s.err
	}
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport:                       c.recording,
		Retry:                           policy.RetryOptions{MaxRetries: -1},
		PerCallPolicies:                 []policy.Policy{literalNames{}},
		InsecureAllowCredentialWithHTTP: true, // settings.endpoint has decided
	}}
	b := &cloud{
		statTag: func(a *blob.Attributes) string { return a.ETag },
		listTag: func(entry *blob.ListObject) string {
			var item container.BlobItem
			if !entry.As(&item) || item.Properties.ETag == nil {
				return ""
			}
			return string(*item.Properties.ETag)
		},
	}
	var sdk *container.Client
	var err error
	switch {
	case anonymous:
		sdk, err = container.NewClientWithNoCredential(target.containerURL(), options)
	case target.key != "":
		var key *container.SharedKeyCredential
		if key, err = container.NewSharedKeyCredential(target.account, target.key); err != nil {
			return nil, &failure{kind: lance.ErrForbidden, message: "azure_storage_account_key is not base64"}
		}
		b.presign = func(_ context.Context, name string, o PresignOptions) (string, error) {
			return target.sign(key, name, o)
		}
		sdk, err = container.NewClientWithSharedKeyCredential(target.containerURL(), key, options)
	case target.sas != "":
		sdk, err = container.NewClientWithNoCredential(target.containerURL()+"?"+target.sas, options)
	default:
		var identity azcore.TokenCredential
		if identity, err = azureIdentity(s, c); err == nil {
			sdk, err = container.NewClient(target.containerURL(), identity, options)
		}
	}
	if err != nil {
		return nil, err
	}
	b.Bucket, err = azureblob.OpenBucket(ctx, sdk, nil)
	return b, err
}

func azureIdentity(s *settings, c *client) (azcore.TokenCredential, error) {
	options := azcore.ClientOptions{Transport: c.plain}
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

func (t azureTarget) sign(key *container.SharedKeyCredential, name string, o PresignOptions) (string, error) {
	query, err := sas.BlobSignatureValues{
		ExpiryTime:         time.Now().UTC().Add(o.Lifetime),
		Permissions:        (&sas.BlobPermissions{Read: true}).String(),
		ContainerName:      t.container,
		BlobName:           name,
		ContentType:        o.ContentType,
		ContentDisposition: o.ContentDisposition,
	}.SignWithSharedKey(key)
	if err != nil {
		return "", err
	}
	path := url.URL{Path: "/" + name}
	return t.containerURL() + path.EscapedPath() + "?" + strings.ReplaceAll(query.Encode(), "+", "%20"), nil
}

// literalNames undoes gocloud.dev's private escaping of blob names ("%" as "__0x25__"). Lance
// writes names as they are, and a branch's ref has "%2F" in it.
type literalNames struct{}

var gocloudEscape = regexp.MustCompile(`__0x(22|23|25|3f|5c)__`)

func (literalNames) Do(request *policy.Request) (*http.Response, error) {
	if u := request.Raw().URL; strings.Contains(u.Path, "__0x") || strings.Contains(u.RawQuery, "__0x") {
		u.RawPath = gocloudEscape.ReplaceAllString(u.EscapedPath(), "%$1")
		u.RawQuery = gocloudEscape.ReplaceAllString(u.RawQuery, "%$1")
		u.Path = gocloudEscape.ReplaceAllStringFunc(u.Path, func(escaped string) string {
			code, _ := strconv.ParseUint(escaped[4:6], 16, 7)
			return string(rune(code))
		})
	}
	return request.Next()
}
