package bucket

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lanceql/lanceql/internal/base/cache"
	"github.com/lanceql/lanceql/lance"
)

// The Hugging Face Hub keeps a dataset as a git repository, and allows only a few hundred API calls in five minutes.
// So the driver pins the revision to a commit, whose listings (hub_tree.go) and download links (hub_links.go) can be
// kept, and asks only now and then whether the revision has moved.

const hubName = "the Hugging Face Hub"

var hubProvider = &provider{name: hubName, credentialsHint: "HF_TOKEN", split: splitHubLocation, open: openHub}

var (
	hubToken    = defineOption("hf_token", "huggingface_token")
	hubRevision = defineOption("hf_revision", "revision")
	hubEndpoint = defineOption("hf_endpoint")
	hubRefresh  = defineOption("hf_refresh_interval")
	hubRoot     = defineOption("hf_root", "root")
	// Files always come over HTTP, and links are always kept.
	_ = defineOption("hf_download_mode", "download_mode", "hf_enable_resolve_cache", "enable_resolve_cache")
)

var (
	// hubLocation is datasets/OWNER/NAME[@REVISION][/KEY]. A slash in a revision is %2F, except in the Hub's own refs.
	hubLocation = regexp.MustCompile(`(?s)^(datasets/\w[\w.-]*/\w[\w.-]*(?:@(?:refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?)(?:/(.*))?$`)
	// hubPage is the address of a dataset's web page, or of a folder or file in it.
	hubPage  = regexp.MustCompile(`^(?:www\.)?(?:huggingface|hf)\.co/(datasets/[\w.-]+/[\w.-]+)(?:/(?:tree|blob|resolve)/([^/?#]+)([^?#]*))?`)
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

func splitHubLocation(rest string) (name, key string, err error) {
	parts := hubLocation.FindStringSubmatch(rest)
	if parts == nil {
		return "", "", invalid("an hf:// URL is hf://datasets/OWNER/NAME/PATH, with an optional @REVISION after NAME")
	}
	return parts[1], parts[2], nil
}

// hubLocationOfPage turns a web address, less its scheme, into an hf:// URL.
func hubLocationOfPage(address string) (string, bool) {
	parts := hubPage.FindStringSubmatch(address)
	if parts == nil {
		return "", false
	}
	if parts[2] == "" || parts[2] == "main" {
		return "hf://" + parts[1] + parts[3], true
	}
	return "hf://" + parts[1] + "@" + parts[2] + parts[3], true
}

type hubDriver struct {
	client   *client
	endpoint *url.URL
	// dataset is OWNER/NAME.
	dataset, revision, token string
	refresh                  time.Duration

	// pins holds one value, so that callers share a look at the revision.
	pins       *cache.Cache[struct{}, hubPin]
	lastCommit atomic.Pointer[string]
	pages      *cache.Cache[treeQuery, *treePage]
	links      *cache.Cache[hubFile, *hubLink]

	// The Hub limits API calls and resolves separately.
	api, resolves hubQuota
}

func openHub(_ context.Context, name string, s *settings, c *client) (driver, error) {
	dataset, revision, _ := strings.Cut(strings.TrimPrefix(name, "datasets/"), "@")
	d := &hubDriver{
		client:   c,
		dataset:  dataset,
		revision: unescape(cmp.Or(revision, s.text(hubRevision), "main")),
		token:    strings.TrimSpace(s.text(hubToken)),
		refresh:  s.duration(hubRefresh, 30*time.Second),
		pins:     cache.New(cache.Options[struct{}, hubPin]{Capacity: 1, Stale: hubPin.stale}),
		pages:    newTreeCache(),
		links:    newLinkCache(),
	}
	// Lance also takes "token", but that may as well be an AWS or Azure secret.
	if shared := s.given["token"]; strings.HasPrefix(shared, "hf_") && !s.givenAny(hubToken) {
		d.token = strings.TrimSpace(shared)
	}
	if strings.ContainsFunc(d.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		s.refuse(hubToken, "a token, with no spaces or line breaks")
	}
	if strings.Trim(d.revision, ".") == "" {
		s.refuse(hubRevision, "a branch, a tag or a commit")
	}
	if strings.Trim(s.text(hubRoot), "/") != "" {
		s.refuse(hubRoot, "left out; put the folder in the hf:// URL")
	}
	endpoint := s.endpoint(hubEndpoint, cmp.Or(s.text(hubEndpoint), "https://huggingface.co"))
	if s.err != nil {
		return nil, s.err
	}
	var err error
	d.endpoint, err = url.Parse(endpoint)
	return d, err
}

// A hubPin is the commit that the revision named, or why that is unknown.
type hubPin struct {
	commit string
	err    error
	// expires is zero if the revision is itself a commit.
	expires time.Time
}

func (p hubPin) stale() bool { return !p.expires.IsZero() && !time.Now().Before(p.expires) }

// refusalLifetime keeps those who poll a dataset that was deleted or made private from using up the API calls.
const refusalLifetime = 10 * time.Second

// commit returns the commit to read. While the Hub is failing or throttling, that is the last one known.
func (d *hubDriver) commit(ctx context.Context) (string, error) {
	pin, err := d.pins.Load(ctx, struct{}{}, func() (hubPin, error) {
		var reply struct{ SHA string }
		_, err := d.getJSON(ctx, d.apiURL("revision", d.revision)+"?expand=sha", &reply)
		if err == nil && !commitID.MatchString(reply.SHA) {
			err = errMalformedReply
		}
		if refusal, ok := errors.AsType[*statusError](err); ok && refusal.status == http.StatusNotFound {
			err = hubUnavailable("does not answer at this endpoint (HTTP 404): check HF_ENDPOINT")
		}
		_, refused := errors.AsType[*publicError](err)
		switch last := d.lastCommit.Load(); {
		case err == nil:
			d.lastCommit.Store(&reply.SHA)
			if reply.SHA == d.revision {
				return hubPin{commit: reply.SHA}, nil
			}
			return hubPin{commit: reply.SHA, expires: time.Now().Add(d.refresh)}, nil
		case refused:
			d.lastCommit.Store(nil)
			return hubPin{err: err, expires: time.Now().Add(min(d.refresh, refusalLifetime))}, nil
		case last != nil && ctx.Err() == nil:
			_, cause := (&provider{name: hubName}).classify(err, false)
			slog.Warn("serving the last commit known", "dataset", d.dataset, "cause", cause)
			return hubPin{commit: *last, expires: time.Now().Add(d.refresh)}, nil
		}
		return hubPin{}, err
	})
	return pin.commit, cmp.Or(err, pin.err)
}

func (d *hubDriver) apiURL(call, revision string) string {
	return d.endpoint.String() + "/api/datasets/" + d.dataset + "/" + call + "/" + escapeSegment(revision)
}

// explain replaces the Hub's refusals with what to do about them. It leaves a missing file, and what may be retried.
func (d *hubDriver) explain(e *statusError) error {
	const setToken = "set HF_TOKEN to a token that may read it"
	code := e.header.Get("X-Error-Code")
	switch {
	case code == "GatedRepo" && d.token == "":
		return forbidden("the dataset %s is gated: accept its terms on its page at the Hugging Face Hub, and %s", d.dataset, setToken)
	case code == "GatedRepo":
		return forbidden("the dataset %s is gated: accept its terms on its page at the Hugging Face Hub, "+
			"as the owner of the token, and let the token read gated repositories", d.dataset)
	case code == "RevisionNotFound":
		return &publicError{kind: lance.ErrNotFound, message: "the dataset " + d.dataset + " has no such revision: " +
			"check hf_revision or the @REVISION in the URL, where a slash is written %2F"}
	case code == "EgressLimitReached":
		return hubUnavailable("says that the limit on downloaded bytes has been reached")
	case e.header.Get("X-Error-Message") == "Access to this resource is disabled.":
		return forbidden("the Hugging Face Hub has disabled the dataset %s", d.dataset)
	case e.status == http.StatusUnauthorized && d.token == "":
		return forbidden("the dataset %s does not exist, or is private: check its name, or %s", d.dataset, setToken)
	case e.status == http.StatusUnauthorized && code != "RepoNotFound":
		return forbidden("the Hugging Face Hub does not accept the token: check HF_TOKEN or hf_token, or unset it for a public dataset")
	case code == "RepoNotFound":
		// The Hub does not say which, and a table must not be taken as dropped because a token lost its access.
		return forbidden("the dataset %s does not exist, or the token may not read it: check its name, or %s", d.dataset, setToken)
	case e.status == http.StatusTooManyRequests && d.token == "":
		e.advice = "set HF_TOKEN for a higher limit"
	}
	return e
}

func hubUnavailable(what string) error {
	return &publicError{kind: lance.ErrUnavailable, message: hubName + " " + what}
}
