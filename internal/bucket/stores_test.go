package bucket_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

// s3Options keep the AWS SDK from looking anywhere for settings.
var s3Options = []string{"endpoint=http://127.0.0.1:1", "region=r", "skip_signature=true"}

func TestTheLatestVersionInADirectoryBucket(t *testing.T) {
	table := testtables.Path(t, "history")
	names, _ := filepath.Glob(table + "/_versions/*.manifest")
	if len(names) < 3 || len(filepath.Base(names[0])) != len("18446744073709551614.manifest") {
		t.Fatalf("the table must have several manifests, named so that the latest sorts first: %q", names)
	}
	slices.Reverse(names)
	oldestFirst := func(w http.ResponseWriter, r *http.Request) {
		if _, key, ok := strings.Cut(r.URL.Path, "/t/"); ok {
			http.ServeFile(w, r, table+"/"+key)
			return
		}
		at, _ := strconv.Atoi(r.URL.Query().Get("continuation-token"))
		fmt.Fprintf(w, "<R><Contents><Key>t/_versions/%s</Key><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>", filepath.Base(names[at]))
		if at+1 < len(names) {
			fmt.Fprintf(w, "<NextContinuationToken>%d</NextContinuationToken>", at+1)
		}
		fmt.Fprint(w, "</R>")
	}
	for name, option := range map[string]string{"b--usw2-az1--x-s3": "", "hidden": "s3_express=true"} {
		reader := lance.NewReader(lance.Options{Remote: answered(t, nil, oldestFirst, append(s3Options, option)...)})
		defer reader.Close()
		got, err := reader.Open(t.Context(), "s3://"+name+"/t", lance.At{})
		if err != nil {
			t.Fatal(err)
		}
		if want := testtables.OpenAt(t, table).Version(); got.Version() != want {
			t.Errorf("%s: version %d, want %d", name, got.Version(), want)
		}
	}
}

func TestLocate(t *testing.T) {
	b := buckettest.Memory(t)
	for _, key := range []string{"my db/f", "as%20typed/f", "as typed/f", "100%/f", "one%20file"} {
		b.Put(key, nil)
	}
	s := b.Store()
	for typed, want := range map[string]string{
		"my%20db": "my db", "my%20db/": "my db", "as%20typed": "as%20typed", "100%": "100%", "100%25": "100%", "new%20db": "new db", "one%20file": "one%20file",
	} {
		if got, err := s.Locate(t.Context(), b.URL+"/"+typed); err != nil || got != b.URL+"/"+want {
			t.Errorf("%s: %s, %v", typed, got, err)
		}
	}
	b.Proxy.Inject(buckettest.First(buckettest.Deny))
	if got, err := s.Locate(t.Context(), b.URL+"/my%20db"); err != nil || got != b.URL+"/my db" {
		t.Errorf("where only the decoded folder may be listed: %s, %v", got, err)
	}
	b.Proxy.Forget()
	for _, typed := range []string{"local%20folder", b.URL + "/plain", "hf://datasets/o/r@a%2Fb/db"} {
		if got, err := b.Store("hf_endpoint="+b.Proxy.URL).Locate(t.Context(), typed); err != nil || got != typed || len(b.Proxy.Requests()) != 0 {
			t.Errorf("%s: %s, %v", typed, got, err)
		}
	}
}

func TestAzureHosts(t *testing.T) {
	for location, want := range map[string]string{
		"abfss://c@acct.dfs.core.windows.net/k":                     "https://acct.blob.core.windows.net/c/k",
		"abfss://ws@onelake.dfs.fabric.microsoft.com/a.Lakehouse/k": "https://onelake.blob.fabric.microsoft.com/ws/a.Lakehouse/k",
		"az://ws@onelake.blob.fabric.microsoft.com/k":               "https://onelake.blob.fabric.microsoft.com/ws/k",
		"az://c@acct.dfs.core.chinacloudapi.cn/k":                   "https://acct.blob.core.chinacloudapi.cn/c/k",
		"az://c@acct.dfs.fabric.microsoft.com.elsewhere.test/k":     "https://acct.blob.core.windows.net/c/k",
	} {
		if got := firstRequest(t, location, nil, "bearer_token=mine"); got != want+" Bearer mine" {
			t.Errorf("%s: %s", location, got)
		}
	}
}

func TestAHierarchicalAccountsFoldersAreNotFiles(t *testing.T) {
	s := answered(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		const blob = "<Blob><Name>%s</Name><Properties><Last-Modified>Thu, 01 Jan 2026 00:00:00 GMT</Last-Modified><ResourceType>%s</ResourceType></Properties></Blob>"
		fmt.Fprintf(w, "<EnumerationResults><Blobs>"+blob+blob+"</Blobs></EnumerationResults>", "t/data", "directory", "t/data/f", "file")
	}, "skip_signature=true")
	if got, err := list(t, s, "abfss://c@acct.dfs.core.windows.net/t", true); err != nil || !slices.Equal(got, []string{"data/f"}) {
		t.Errorf("%q, %v", got, err)
	}
}

func TestOtherURLsSayWhatToGive(t *testing.T) {
	s := answered(t, nil, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it asked for %s", r.URL) })
	for location, want := range map[string]string{
		"oss://b/db": "aliyuncs.com, virtual_hosted_style_request=true", "cos://b/db": "myqcloud.com", "tos://b/db": "tos-s3-",
		"https://huggingface.co/datasets/o/r/viewer/default?row=1":  "as hf://datasets/o/r",
		"https://huggingface.co/datasets/o/r/tree/main/data":        "as hf://datasets/o/r/data",
		"https://hf.co/datasets/o/r/tree/refs%2Fpr%2F1/t.lance?a=b": "as hf://datasets/o/r@refs%2Fpr%2F1/t.lance",
	} {
		_, err := list(t, s, location, false)
		wantError(t, err, lance.ErrUnsupported, want)
	}
	for _, location := range []string{"hf://o/r/data", "hf://datasets/o", "hf://datasets/o/r?x=1", "hf://datasets/../r"} {
		_, err := list(t, s, location, false)
		wantError(t, err, lance.ErrInvalid, "hf://datasets/OWNER/NAME/PATH")
	}
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	for name, c := range map[string]struct {
		status             int
		retryAfter, option string
		lasts, deadline    time.Duration
		mostRequests       int
		failure            string
	}{
		"429":                   {status: 429, lasts: 12 * time.Second, mostRequests: 20},
		"503":                   {status: 503, lasts: 12 * time.Second, mostRequests: 20},
		"a longer timeout":      {status: 429, option: "client_retry_timeout=60", lasts: 50 * time.Second, mostRequests: 60},
		"seconds":               {status: 429, retryAfter: "9", lasts: 9 * time.Second, mostRequests: 2},
		"a date":                {status: 503, retryAfter: "Sat, 01 Jan 2000 00:00:09 GMT", lasts: 9 * time.Second, mostRequests: 2},
		"past the timeout":      {status: 429, lasts: 16 * time.Second, mostRequests: 25, failure: "limiting the rate"},
		"too long a wait":       {status: 429, retryAfter: "120", lasts: time.Hour, mostRequests: 1, failure: "try again in 2m0s"},
		"past the query's time": {status: 429, retryAfter: "9", lasts: time.Hour, deadline: 5 * time.Second, mostRequests: 1, failure: "try again in 9s"},
		"no retries":            {status: 429, option: "client_max_retries=0", lasts: time.Hour, mostRequests: 1, failure: "limiting the rate"},
		"not throttling":        {status: 500, lasts: 12 * time.Second, mostRequests: 8, failure: "is failing"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, requests := time.Now(), 0
				s := answered(t, nil, func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Length", "0")
					if requests++; time.Since(start) < c.lasts {
						w.Header().Set("Retry-After", c.retryAfter)
						w.WriteHeader(c.status)
					}
				}, append(s3Options, c.option)...)
				ctx := t.Context()
				if c.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.deadline)
					defer cancel()
				}
				_, err := s.Stat(ctx, "s3://b/k")
				if c.failure != "" {
					wantError(t, err, lance.ErrUnavailable, c.failure)
				}
				if c.failure == "" && err != nil || requests > c.mostRequests {
					t.Errorf("%d requests, %v", requests, err)
				}
			})
		})
	}
}

func TestOptionsThatAreNotUsedAreWarnedOf(t *testing.T) {
	var logged strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	b := buckettest.Memory(t)
	s := b.Store("block_size=65536", "user_agent=mine\nbase_1.account_key=hush\nnot_invented_yet=hush", "oss_endpoint=hush")
	wantContent(t, s, b.Put("k", []byte("x")), []byte("x"))
	for text, want := range map[string]bool{"base_1.account_key": true, "not_invented_yet": true, "oss_endpoint": true, "block_size": false, "hush": false} {
		if strings.Contains(logged.String(), text) != want {
			t.Errorf("%q in the log is not %v: %s", text, want, &logged)
		}
	}
}

func TestTheProviderSchemePicksTheCredentials(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("WebIdentityToken") == "proof" {
			fmt.Fprint(w, "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>irsa</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
				"<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>")
		} else if r.Header.Get("Authorization") == "proof" {
			fmt.Fprint(w, `{"AccessKeyId": "ecs", "SecretAccessKey": "s"}`)
		}
	}))
	defer issuer.Close()
	proof := filepath.Join(t.TempDir(), "proof")
	if err := os.WriteFile(proof, []byte("proof"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": proof + ".absent", "AWS_SHARED_CREDENTIALS_FILE": proof + ".absent", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ENDPOINT_URL": issuer.URL, "AWS_ENDPOINT_URL_STS": issuer.URL, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "",
	} {
		t.Setenv(name, value)
	}
	environment := map[string]string{
		"AWS_ENDPOINT": issuer.URL, "AWS_REGION": "us-east-1", "AWS_ACCESS_KEY_ID": "token", "AWS_SECRET_ACCESS_KEY": "s",
		"AWS_ROLE_ARN": "arn:aws:iam::1:role/reader", "AWS_WEB_IDENTITY_TOKEN_FILE": proof,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": issuer.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": proof,
	}
	for _, scheme := range []string{"token", "ecs", "irsa"} {
		if got := firstRequest(t, "s3://b/k", environment, "aws_provider_scheme="+scheme); !strings.Contains(got, "Credential="+scheme+"/") {
			t.Errorf("%s: %s", scheme, got)
		}
		_, err := open(t, nil, "endpoint="+issuer.URL, "aws_provider_scheme="+scheme).Stat(t.Context(), "s3://b/k")
		wantError(t, err, lance.ErrInvalid, scheme+" needs")
	}
}
