package bucket_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/lance"
)

// mockStore answers with handler, for what the test servers do not do. The options reach it under every scheme.
func mockStore(t *testing.T, handler http.HandlerFunc, more ...string) (*bucket.Store, *buckettest.Proxy) {
	origin := httptest.NewServer(handler)
	t.Cleanup(origin.Close)
	proxy := buckettest.NewProxy(t, origin.URL)
	options := []string{
		"endpoint=" + proxy.URL, "base_url=" + proxy.URL, "client_max_retries=1",
		"region=us-west-2", "access_key_id=own", "secret_access_key=secret", "bearer_token=mine",
	}
	return open(t, nil, append(options, more...)...), proxy
}

func TestADirectoryBucketIsReadInOneSession(t *testing.T) {
	s, proxy := mockStore(t, func(w http.ResponseWriter, r *http.Request) {
		authorization := r.Header.Get("Authorization")
		switch {
		case !strings.Contains(authorization, "/us-west-2/s3express/"):
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Query().Has("session") && strings.Contains(authorization, "=own/"):
			fmt.Fprintf(w, `<CreateSessionResult><Credentials><AccessKeyId>lent</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<SessionToken>pass</SessionToken><Expiration>%s</Expiration></Credentials></CreateSessionResult>`, time.Now().Add(time.Hour).Format(time.RFC3339))
		case strings.Contains(authorization, "=lent/") && r.Header.Get("X-Amz-S3session-Token") == "pass" && r.Header.Get("X-Amz-Security-Token") == "":
			fmt.Fprint(w, "abc")
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}, "session_token=mine")
	const location = "s3://b--usw2-az1--x-s3/k"
	for range 2 {
		if got, err := read(t, s, location, 0, -1); err != nil || string(got) != "abc" {
			t.Fatalf("%q, %v", got, err)
		}
	}
	signed, err := s.Presign(t.Context(), location, bucket.PresignOptions{Lifetime: time.Minute})
	if err != nil || !strings.Contains(signed, "X-Amz-S3session-Token=pass") || len(proxy.Requests()) != 3 {
		t.Errorf("%s after %d requests, %v", signed, len(proxy.Requests()), err)
	}
}

func TestTheStoresClockIsLearnt(t *testing.T) {
	s, proxy := mockStore(t, func(w http.ResponseWriter, r *http.Request) {
		now := time.Now().Add(3 * time.Hour)
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		if signedAt, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date")); now.Sub(signedAt).Abs() > 15*time.Minute {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "abc")
	})
	for range 2 {
		if info, err := s.Stat(t.Context(), "s3://b/k"); err != nil || info.Size != 3 {
			t.Fatalf("%+v, %v", info, err)
		}
	}
	if n := len(proxy.Requests()); n != 3 {
		t.Errorf("%d requests, want one refused and two answered", n)
	}
}

func TestAzureChallenges(t *testing.T) {
	for challenge, wantRequests := range map[string]int{
		"Bearer authorization_uri=https://login.test/t/oauth2/authorize resource_id=https://storage.test": 2,
		"Negotiate": 1,
	} {
		s, proxy := mockStore(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
		})
		_, err := s.Stat(t.Context(), "az://c/k")
		if !errors.Is(err, lance.ErrForbidden) || !strings.Contains(err.Error(), "HTTP 401") || len(proxy.Requests()) != wantRequests {
			t.Errorf("%s: %d requests, %v", challenge, len(proxy.Requests()), err)
		}
	}
}

func TestAzureWithASharedAccessSignature(t *testing.T) {
	b := buckettest.Azure(t)
	location, s := b.Put("t/a b", []byte("abc")), b.Store("account_key=", "sas_token="+buckettest.AzureSAS())
	if got, err := read(t, s, location, 1, 2); err != nil || string(got) != "bc" {
		t.Errorf("%q, %v", got, err)
	}
	if names, err := list(t, s, b.URL+"/t", false); err != nil || !slices.Equal(names, []string{"a b"}) {
		t.Errorf("%q, %v", names, err)
	}
	if _, err := s.Presign(t.Context(), location, bucket.PresignOptions{}); !errors.Is(err, lance.ErrUnsupported) {
		t.Errorf("signing: %v", err)
	}
}

func TestAzuresEncodedNamesAreDecoded(t *testing.T) {
	s, _ := mockStore(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "\ufeff"+`<?xml version="1.0" encoding="utf-8"?><EnumerationResults><Blobs>
			<Blob><Name Encoded="true">t%2Fb%EF%BF%BF</Name><Properties><Last-Modified>Sun, 27 Sep 2009 18:41:57 GMT</Last-Modified></Properties></Blob>
			<BlobPrefix><Name>t/a%2F/</Name></BlobPrefix></Blobs><NextMarker/></EnumerationResults>`)
	})
	if names, err := list(t, s, "az://c/t", false); err != nil || !slices.Equal(names, []string{"a%2F/", "b\uffff"}) {
		t.Errorf("%q, %v", names, err)
	}
}

func TestAReplyThatIsNoListingIsNotAnEmptyFolder(t *testing.T) {
	for _, reply := range []string{
		"<html><body>Sign in</body></html>",
		"<Error><Code>InternalError</Code></Error>",
		"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
		"<ListBucketResult><Contents><Key>t/no-date</Key></Contents></ListBucketResult>",
	} {
		s, _ := mockStore(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		for _, dir := range []string{"s3://b/t", "gs://b/t", "az://b/t"} {
			if _, err := list(t, s, dir, true); !errors.Is(err, lance.ErrUnavailable) {
				t.Errorf("%s from %s: %v", reply, dir, err)
			}
		}
	}
}
