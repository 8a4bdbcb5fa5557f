package bucket

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/lance"
)

// A hubQuota remembers a 429, so that nothing more of its kind is sent until the Hub's window ends.
type hubQuota struct{ exhausted atomic.Pointer[hubLimit] }

type hubLimit struct {
	refusal statusError
	until   time.Time
}

func (q *hubQuota) check() error {
	limit := q.exhausted.Load()
	if limit == nil || !time.Now().Before(limit.until) {
		return nil
	}
	refusal := limit.refusal
	refusal.retryAfter = time.Until(limit.until)
	return &refusal
}

// spentQuota matches a RateLimit header such as `"api";r=0;t=55`. Every answer has one, so it tells the reason for
// a 429 only if nothing remains.
var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d{1,6})`)

// hubWindow is the period over which the Hub counts requests.
const hubWindow = 5 * time.Minute

func (q *hubQuota) note(refusal *statusError) {
	if refusal.status != http.StatusTooManyRequests {
		return
	}
	if reset := spentQuota.FindStringSubmatch(refusal.header.Get("Ratelimit")); reset != nil {
		seconds, _ := strconv.Atoi(reset[1])
		refusal.retryAfter = time.Duration(seconds+1) * time.Second // The Hub's figure is rounded.
	}
	if refusal.retryAfter > 0 {
		q.exhausted.Store(&hubLimit{*refusal, time.Now().Add(min(refusal.retryAfter, hubWindow))})
	}
}

const maxHubRedirects = 5

func (d *hubDriver) isHub(u *url.URL) bool {
	return u.Scheme == d.endpoint.Scheme && strings.EqualFold(u.Host, d.endpoint.Host)
}

// fetch follows redirects, and gives the token only to the Hub's own origin. A HEAD stops at the redirect that
// leaves the Hub, since that describes the file.
func (d *hubDriver) fetch(ctx context.Context, quota *hubQuota, method, target string, header http.Header) (*http.Response, error) {
	for range maxHubRedirects {
		out, err := http.NewRequestWithContext(ctx, method, target, nil)
		if err != nil {
			return nil, errMalformedReply
		}
		if header != nil {
			out.Header = header.Clone()
		}
		out.Header.Set("Accept-Encoding", "identity")
		onHub := d.isHub(out.URL)
		if onHub {
			if err := quota.check(); err != nil {
				return nil, err
			}
			if d.token != "" {
				out.Header.Set("Authorization", "Bearer "+d.token)
			}
		}
		response, err := d.client.Do(out)
		if err != nil || response.StatusCode < http.StatusMultipleChoices {
			return response, err
		}
		next, err := out.URL.Parse(response.Header.Get("Location"))
		if err != nil || response.StatusCode >= http.StatusBadRequest || response.Header.Get("Location") == "" {
			return nil, d.refusalOf(response, quota, onHub)
		}
		// Reading the body lets the connection be used again.
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
		_ = response.Body.Close()
		if next.Scheme != "https" && next.Scheme != d.endpoint.Scheme {
			return nil, hubUnavailable("redirected to an address that is not https://")
		}
		if target = next.String(); method == http.MethodHead && !d.isHub(next) {
			response.Header.Set("Location", target)
			return response, nil
		}
	}
	return nil, hubUnavailable("redirected too many times")
}

// errLinkRefused is the answer of the host that a link leads to. It says nothing of the file or of the token.
var errLinkRefused = hubUnavailable("gave a download link that was refused")

func (d *hubDriver) refusalOf(response *http.Response, quota *hubQuota, onHub bool) error {
	refusal := newStatusError(response)
	if onHub {
		defer quota.note(refusal)
		return d.explain(refusal)
	}
	switch refusal.status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone:
		return errLinkRefused
	}
	return refusal
}

// getJSON makes an API call.
func (d *hubDriver) getJSON(ctx context.Context, target string, value any) (http.Header, error) {
	response, err := d.fetch(ctx, &d.api, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	return response.Header, decodeReply(response, json.Unmarshal, value)
}

// atCommit sorts out the errors of a request that names the pinned commit. If that commit is what is missing, the
// history was rewritten, which must not pass for a missing file.
func (d *hubDriver) atCommit(err error) (missing bool, _ error) {
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.status == http.StatusNotFound {
		return true, nil
	}
	if errors.Is(err, lance.ErrNotFound) {
		d.pins.Delete(struct{}{})
		return false, hubUnavailable("no longer has the commit that was being read; try again")
	}
	return false, err
}
