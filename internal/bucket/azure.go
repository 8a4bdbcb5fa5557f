package bucket

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var azureProvider = &provider{
	name: "Azure Blob Storage", credentialsHint: "AZURE_STORAGE_ACCOUNT_KEY, a SAS token or a service principal", nameSymbols: "@$", open: openAzure,
}

// azureVersion is the version of the REST API, and of the signatures, that the driver speaks.
const azureVersion = "2023-11-03"

var (
	azureAccount = defineOption("azure_storage_account_name", "azure_storage_account", "account_name")
	azureKey     = defineOption("azure_storage_account_key", "azure_storage_access_key", "azure_storage_master_key", "azure_storage_key",
		"account_key", "access_key", "master_key")
	azureSAS        = defineOption("azure_storage_sas_key", "azure_storage_sas_token", "sas_key", "sas_token")
	azureToken      = defineOption("azure_storage_token", "bearer_token", "token")
	azureConnection = defineOption("azure_storage_connection_string")
	azureEndpoint   = defineOption("azure_storage_endpoint", "azure_endpoint", "endpoint")
	azureEmulator   = defineOption("azure_storage_use_emulator", "object_store_use_emulator", "use_emulator")
	azuriteURL      = defineOption("azurite_blob_storage_url")
	azureFabric     = defineOption("azure_use_fabric_endpoint", "use_fabric_endpoint")
	azureAnonymous  = defineOption("azure_skip_signature", "skip_signature")

	azureClientID     = defineOption("azure_storage_client_id", "azure_client_id", "client_id")
	azureClientSecret = defineOption("azure_storage_client_secret", "azure_client_secret", "client_secret")
	azureTenant       = defineOption("azure_storage_tenant_id", "azure_storage_authority_id", "azure_tenant_id", "azure_authority_id",
		"tenant_id", "authority_id")
	azureAuthority  = defineOption("azure_storage_authority_host", "azure_authority_host", "authority_host")
	azureTokenFile  = defineOption("azure_federated_token_file", "federated_token_file")
	azureCLI        = defineOption("azure_use_azure_cli", "use_azure_cli")
	azureObjectID   = defineOption("azure_object_id", "object_id")
	azureResourceID = defineOption("azure_msi_resource_id", "msi_resource_id")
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

// otherAzureCloud matches the hosts of OneLake and of the national clouds. No other host is taken from a URL, which a
// table may have supplied, since the credentials would go to it.
var otherAzureCloud = regexp.MustCompile(
	`^[a-z0-9-]+(\.[a-z0-9]+)?\.(dfs|blob)\.(fabric\.microsoft\.com|core\.chinacloudapi\.cn|core\.usgovcloudapi\.net)$`)

// findAzureTarget takes "container", "container@account" or "container@account.dfs.core.windows.net".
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
		s.refuse(azureAccount, "set, unless the URL has the form container@account")
	case otherAzureCloud.MatchString(host):
		t.endpoint = cmp.Or(t.endpoint, "https://"+strings.Replace(host, ".dfs.", ".blob.", 1))
	case s.flag(azureFabric):
		t.endpoint = cmp.Or(t.endpoint, "https://"+t.account+".blob.fabric.microsoft.com")
	default:
		t.endpoint = cmp.Or(t.endpoint, "https://"+t.account+".blob."+cmp.Or(connection["EndpointSuffix"], "core.windows.net"))
	}
	return t
}

func (t azureTarget) containerURL() string { return t.endpoint + "/" + t.container }

type azureDriver struct {
	target azureTarget
	// do sends a request, with a bearer token if that is the credential.
	do        func(*http.Request) (*http.Response, error)
	sharedKey []byte
	sas       url.Values
}

func openAzure(_ context.Context, name string, s *settings, c *client) (driver, error) {
	d := &azureDriver{target: findAzureTarget(name, s), do: c.Do}
	anonymous := s.flag(azureAnonymous)
	if s.err != nil {
		return nil, s.err
	}
	var err error
	switch {
	case anonymous:
	case d.target.key != "":
		if d.sharedKey, err = base64.StdEncoding.DecodeString(d.target.key); err != nil {
			return nil, forbidden("azure_storage_account_key is not base64")
		}
	case d.target.sas != "":
		if d.sas, err = url.ParseQuery(d.target.sas); err != nil {
			return nil, forbidden("azure_storage_sas_token is not a percent-encoded query")
		}
	default:
		identity, err := azureIdentity(s, c)
		if err != nil {
			return nil, err
		}
		d.do = withAzureTokens(identity, c)
	}
	return d, nil
}

func (d *azureDriver) send(ctx context.Context, r request) (*http.Response, error) {
	target := d.target.containerURL()
	switch {
	case r.key == "":
	case strings.HasSuffix(d.target.endpoint, ".fabric.microsoft.com"): // OneLake finds the item by the path's first segment.
		target += "/" + escapePath(r.key)
	default:
		target += "/" + escapeSegment(r.key)
	}
	if d.sas != nil {
		query := maps.Clone(d.sas)
		maps.Copy(query, r.query)
		r.query = query
	}
	out, err := r.toHTTP(ctx, target)
	if err != nil {
		return nil, err
	}
	out.Header.Set("X-Ms-Version", azureVersion)
	if d.sharedKey != nil {
		d.signWithSharedKey(out)
	}
	return requireSuccess(d.do(out))
}

func (d *azureDriver) stat(ctx context.Context, key string) (entry, error) {
	return statByHead(ctx, d, key)
}

// azureName is percent-encoded if it has a character that XML cannot hold.
type azureName struct {
	Text    string `xml:",chardata"`
	Encoded bool   `xml:",attr"`
}

func (n azureName) decode() (string, error) {
	if n.Encoded {
		return url.QueryUnescape(n.Text)
	}
	return n.Text, nil
}

// list calls List Blobs.
func (d *azureDriver) list(ctx context.Context, q listQuery) (page []entry, next string, err error) {
	var reply struct {
		XMLName xml.Name `xml:"EnumerationResults"`
		Blobs   []struct {
			Name     azureName
			Size     int64  `xml:"Properties>Content-Length"`
			Modified string `xml:"Properties>Last-Modified"`
			ETag     string `xml:"Properties>Etag"`
			Kind     string `xml:"Properties>ResourceType"`
		} `xml:"Blobs>Blob"`
		Prefixes   []azureName `xml:"Blobs>BlobPrefix>Name"`
		NextMarker string
	}
	query := queryOf("restype", "container", "comp", "list",
		"prefix", q.prefix, "delimiter", q.delimiter, "marker", q.token, "maxresults", strconv.Itoa(q.pageSize))
	if err := getXML(ctx, d, query, &reply); err != nil {
		return nil, "", err
	}
	for _, blob := range reply.Blobs {
		if blob.Kind == "directory" { // An account with a hierarchical namespace lists its folders as empty blobs.
			continue
		}
		key, nameErr := blob.Name.decode()
		modified, timeErr := parseTime(blob.Modified)
		if nameErr != nil || timeErr != nil {
			return nil, "", errMalformedReply
		}
		page = append(page, entry{key: key, size: blob.Size, modified: modified, version: blob.ETag})
	}
	for _, name := range reply.Prefixes {
		key, err := name.decode()
		if err != nil {
			return nil, "", errMalformedReply
		}
		page = append(page, entry{key: key, isPrefix: true})
	}
	return page, reply.NextMarker, nil
}
