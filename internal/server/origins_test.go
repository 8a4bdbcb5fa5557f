package server

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/server/export"
	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func withOrigins(origins ...string) func(*setup) {
	return func(s *setup) { s.Settings.CORSOrigin = origins }
}

func TestSignedURLsAreTheSameForEveryOrigin(t *testing.T) {
	s := start(t, testtables.Dir(t), withOrigins("https://app.example.com"))
	blob, exported := s.blobURL("png_v2", 0, "image"), s.query(`{ table(name: "items") { exportUrl } }`).at("data.table.exportUrl")
	isShared := func(r reply, status int) {
		t.Helper()
		r.want(t, status, "Access-Control-Allow-Origin", "*", "Access-Control-Allow-Credentials", "")
		if !strings.Contains(r.header.Get("Access-Control-Expose-Headers"), "Content-Range") || strings.Contains(strings.Join(r.header["Vary"], ","), "Origin") {
			t.Errorf("headers: %v", r.header)
		}
	}
	for _, origin := range []string{"", "https://app.example.com", "https://elsewhere.example", "null"} {
		for range 2 * downloadsBeforeTakeover {
			isShared(get(t, blob, "Origin", origin, "Sec-Fetch-Site", "cross-site"), http.StatusOK)
		}
		isShared(get(t, blob, "Origin", origin, "Range", "bytes=999999-"), http.StatusRequestedRangeNotSatisfiable)
		isShared(get(t, blob+"x", "Origin", origin), http.StatusForbidden)
		isShared(get(t, blob, "Origin", origin, "Host", "other.example"), http.StatusForbidden)
		isShared(get(t, exported, "Origin", origin, "Sec-Fetch-Site", "cross-site"), http.StatusOK)
	}
	send(t, http.MethodOptions, blob, "Origin", "https://elsewhere.example", "Access-Control-Request-Method", "GET", "Access-Control-Request-Headers", "range").
		want(t, http.StatusNoContent, "Access-Control-Allow-Origin", "*", "Access-Control-Allow-Headers", "range")
}

func TestCrossSiteRequestsNeedAnAllowedOrigin(t *testing.T) {
	s := start(t, testtables.Dir(t), withOrigins("https://app.example.com"))
	query := "?query=" + url.QueryEscape("{ __typename }")
	for _, c := range []struct {
		site, origin string
		status       int
	}{
		{"cross-site", "", 403}, {"cross-site", "https://elsewhere.example", 403}, {"cross-site", "null", 403},
		{"cross-site", "https://app.example.com", 200}, {"cross-site", "http://localhost:5173", 200},
		{"same-origin", "", 200}, {"same-site", "", 200}, {"none", "", 200}, {"", "", 200},
	} {
		headers := []string{"Sec-Fetch-Site", c.site, "Origin", c.origin}
		for _, route := range []string{"/graphql", "/graphql/typed"} {
			get(t, s.URL()+route+query, headers...).want(t, c.status)
			get(t, s.URL()+route+query, append(headers, "Accept", "text/event-stream")...).want(t, c.status)
		}
		if r := send(t, http.MethodPost, s.URL()+export.PostRoute, headers...); (r.status == 403) != (c.status == 403) {
			t.Errorf("%v: an export: %d", c, r.status)
		}
		for _, page := range []string{"/", "/playground", "/healthz"} {
			get(t, s.URL()+page, headers...).want(t, http.StatusOK)
		}
	}
	get(t, start(t, testtables.Dir(t), withOrigins("*")).URL()+"/graphql"+query, "Sec-Fetch-Site", "cross-site").want(t, http.StatusOK)
}

func TestOnlyNamedOriginsMaySendCredentials(t *testing.T) {
	s := start(t, testtables.Dir(t), withOrigins("*", "https://*", "null", "https://app.example.com", "https://*.preview.example"))
	for origin, credentials := range map[string]string{
		"https://app.example.com": "true", "https://a.preview.example": "true", "https://elsewhere.example": "", "null": "", "http://localhost:5173": "",
	} {
		want := []string{"Access-Control-Allow-Origin", origin, "Access-Control-Allow-Credentials", credentials}
		send(t, http.MethodOptions, s.URL()+"/graphql", "Origin", origin, "Access-Control-Request-Method", "POST").want(t, http.StatusNoContent, want...)
		s.post(listTables, "Origin", origin).want(t, http.StatusOK, want...)
	}
}
