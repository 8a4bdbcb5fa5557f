package bucket_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/lance"
)

var quiet = log.New(io.Discard, "", 0)

func open(t *testing.T, environment map[string]string, options ...string) *bucket.Store {
	t.Helper()
	s, err := bucket.New(bucket.Options{StorageOptions: options, Getenv: func(name string) string { return environment[name] }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

var privateKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// serviceAccount is a key file whose token service is at origin.
func serviceAccount(t *testing.T, origin string) string {
	key, err := privateKey()
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.MarshalIndent(map[string]string{
		"type": "service_account", "client_email": "reader@example.test", "token_uri": origin + "/token",
		"private_key": pemOf("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
	}, "", " ")
	return string(text)
}

// emptyStore has no objects, and grants OAuth tokens.
func emptyStore(t *testing.T) *buckettest.Proxy {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
	}))
	t.Cleanup(origin.Close)
	return buckettest.NewProxy(t, origin.URL)
}

func TestOptionsAndVariablesShapeTheRequest(t *testing.T) {
	proxy := emptyStore(t)
	keyFile := filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(keyFile, []byte(serviceAccount(t, proxy.URL)), 0o600); err != nil {
		t.Fatal(err)
	}
	aws := map[string]string{
		"AWS_ENDPOINT": proxy.URL, "AWS_DEFAULT_REGION": "eu-west-3", "AWS_ACCESS_KEY_ID": "envid", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "envtoken",
	}
	for name, c := range map[string]struct {
		location    string
		environment map[string]string
		options     []string
		want, avoid []string
	}{
		"aws variables":  {"s3://b/k", aws, nil, []string{"GET /b/k", "Credential=envid/", "/eu-west-3/s3/", "envtoken"}, nil},
		"options win":    {"s3://b/k", aws, []string{"ACCESS_KEY_ID=own", "secret_access_key=a=b", "region=ap-east-1"}, []string{"Credential=own/", "/ap-east-1/"}, []string{"envtoken"}},
		"one a line":     {"s3://b/k", aws, []string{"region=ap-east-1\nuser_agent=mine\n"}, []string{"/ap-east-1/", "User-Agent:[mine]"}, nil},
		"public":         {"s3://b/k", aws, []string{"skip_signature=true"}, nil, []string{"Authorization"}},
		"requester pays": {"s3://b/k", aws, []string{"request_payer=true"}, []string{"X-Amz-Request-Payer:[requester]"}, nil},
		"virtual host":   {"s3://b/k", aws, []string{"virtual_hosted_style_request=true"}, []string{"GET /k", "Credential=envid/"}, nil},
		"commit table":   {"s3+ddb://b/k", aws, []string{"aws_server_side_encryption=AES256"}, []string{"GET /b/k"}, nil},

		"google key file": {"gs://b/k", map[string]string{"GOOGLE_SERVICE_ACCOUNT": keyFile, "GOOGLE_BASE_URL": proxy.URL}, nil, []string{"GET /b/k", "Bearer granted"}, nil},
		"google key":      {"gs://b/k", nil, []string{"service_account_key=" + serviceAccount(t, proxy.URL), "base_url=" + proxy.URL}, []string{"Bearer granted"}, nil},
		"google emulator": {"gs://b/k", map[string]string{"STORAGE_EMULATOR_HOST": strings.TrimPrefix(proxy.URL, "http://")}, nil, []string{"GET /b/k"}, []string{"Authorization"}},
		"lance's emulator account": {"gs://b/k", nil, []string{fmt.Sprintf(`service_account_key={"gcs_base_url": %q, "disable_oauth": true}`, proxy.URL)},
			[]string{"GET /b/k"}, []string{"Authorization"}},

		"azurite": {"az://c/k", map[string]string{"AZURE_STORAGE_USE_EMULATOR": "true", "AZURITE_BLOB_STORAGE_URL": proxy.URL}, nil,
			[]string{"GET /devstoreaccount1/c/k", "SharedKey devstoreaccount1:"}, nil},
		"azure sas":            {"az://c/k", nil, []string{"azure_endpoint=" + proxy.URL, "sas_token=?sv=1&sig=a%2Bb"}, []string{"sig=a%2Bb"}, []string{"Authorization"}},
		"azure token":          {"az://c/k", nil, []string{"endpoint=" + proxy.URL, "bearer_token=mine"}, []string{"Bearer mine"}, nil},
		"azure account in URL": {"az://c@acct.dfs.core.windows.net/k", nil, []string{"endpoint=" + proxy.URL, "account_key=AAAA"}, []string{"GET /c/k", "SharedKey acct:"}, nil},
		"azure connection string": {"az://c/k", map[string]string{"AZURE_STORAGE_CONNECTION_STRING": "AccountName=acct;AccountKey=AA==;BlobEndpoint=" + proxy.URL + "/acct;"}, nil,
			[]string{"GET /acct/c/k", "SharedKey acct:"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			proxy.Forget()
			if _, err := read(t, open(t, c.environment, c.options...), c.location, 0, 1); !errors.Is(err, lance.ErrNotFound) {
				t.Fatal(err)
			}
			requests := proxy.Requests()
			last := requests[len(requests)-1]
			sent := fmt.Sprint(last.Method, " ", last.URL, " ", last.Header)
			for _, want := range c.want {
				if !strings.Contains(sent, want) {
					t.Errorf("no %q in %s", want, sent)
				}
			}
			for _, avoid := range c.avoid {
				if strings.Contains(sent, avoid) {
					t.Errorf("%q in %s", avoid, sent)
				}
			}
		})
	}
}

func TestAnAWSProfile(t *testing.T) {
	b := buckettest.Memory(t)
	file := filepath.Join(t.TempDir(), "config")
	profile := fmt.Sprintf("[profile p]\nregion=%s\naws_access_key_id=%s\naws_secret_access_key=%s\nservices=own\n[services own]\ns3 =\n  endpoint_url=%s\n",
		buckettest.Region, buckettest.AccessKey, buckettest.SecretKey, b.Proxy.URL)
	if err := os.WriteFile(file, []byte(profile), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"AWS_PROFILE": "p", "AWS_CONFIG_FILE": file, "AWS_SHARED_CREDENTIALS_FILE": file + ".absent", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_WEB_IDENTITY_TOKEN_FILE": "",
		"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": "", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "",
	} {
		t.Setenv(name, value)
	}
	// Should the profile's endpoint be missed, the request would go to this proxy and no further.
	if _, err := open(t, nil, "proxy_url="+b.Proxy.URL).Stat(t.Context(), b.Put("k", []byte("x"))); err != nil {
		t.Error(err)
	}
}

func TestATokenServicesNotFoundIsNotTheObjects(t *testing.T) {
	proxy := emptyStore(t)
	s := open(t, nil, "base_url="+proxy.URL, "service_account_key="+serviceAccount(t, proxy.URL+"/absent"))
	expectFailure(t, s, "gs://b/t", lance.ErrForbidden, "PRIVATE")
}

func TestATokenServicesOutageIsRetried(t *testing.T) {
	proxy := emptyStore(t)
	s := open(t, nil, "base_url="+proxy.URL, "service_account_key="+serviceAccount(t, proxy.URL), "client_max_retries=1")
	proxy.Inject(buckettest.Always(buckettest.Reset))
	expectFailure(t, s, "gs://b/t", lance.ErrUnavailable, "PRIVATE")
	proxy.Inject(buckettest.First(buckettest.ServerError))
	if _, err := s.Stat(t.Context(), "gs://b/k"); !errors.Is(err, lance.ErrNotFound) {
		t.Errorf("after one failed grant: %v", err)
	}
}

func TestNoAWSCredentialsIsForbidden(t *testing.T) {
	b := buckettest.Memory(t)
	absent := filepath.Join(t.TempDir(), "absent")
	for name, value := range map[string]string{
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": b.Proxy.URL, "AWS_ACCESS_KEY_ID": "", "AWS_ACCESS_KEY": "", "AWS_WEB_IDENTITY_TOKEN_FILE": "",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": "",
	} {
		t.Setenv(name, value)
	}
	expectFailure(t, open(t, nil, "endpoint="+b.Proxy.URL, "region=r"), b.URL+"/t", lance.ErrForbidden)
	if n := len(b.Proxy.Requests()); n != 0 {
		t.Errorf("%d requests", n)
	}
}

func TestTheBucketsRegionIsLearnt(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3/") {
			w.WriteHeader(http.StatusMovedPermanently)
			return
		}
		fmt.Fprint(w, "abc")
	}))
	defer origin.Close()
	proxy := buckettest.NewProxy(t, origin.URL)
	s := open(t, nil, "endpoint="+proxy.URL, "region=us-east-1", "access_key_id=a", "secret_access_key=b")
	for range 2 {
		if got, err := read(t, s, "s3://b/k", 0, -1); err != nil || string(got) != "abc" {
			t.Fatalf("%q, %v", got, err)
		}
	}
	if n := len(proxy.Requests()); n != 3 {
		t.Errorf("%d requests, want one refused and two answered", n)
	}
}

func TestBadOptionsAreNamedWithoutTheirValues(t *testing.T) {
	for option, want := range map[string]string{
		"hush":                     "KEY=VALUE",
		"secret_acess_key=hush":    `did you mean "secret_access_key"`,
		"hushAAAAbbbbCCCCddddEE==": "does not start with an option's name",
	} {
		_, err := bucket.New(bucket.Options{StorageOptions: []string{option}})
		if !errors.Is(err, lance.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", option, err)
		}
	}
	// Should a check fail to refuse, the request would go to this proxy and no further.
	b := buckettest.Memory(t)
	for option, want := range map[string]string{
		"timeout=hush":                  "duration",
		"client_max_retries=hush":       "whole number",
		"skip_signature=hush":           "true or false",
		"endpoint=hush":                 "https://",
		"endpoint=http://hush.invalid/": "allow_http",
		"secret_access_key=":            "together",
	} {
		_, err := b.Store("proxy_url="+b.Proxy.URL, option).Stat(t.Context(), b.URL+"/k")
		if !errors.Is(err, lance.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", option, err)
		}
	}
}
