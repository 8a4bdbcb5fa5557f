package bucket_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanceql/lanceql/internal/bucket"
	"github.com/lanceql/lanceql/internal/testing/buckettest"
	"github.com/lanceql/lanceql/internal/testing/testtables"
	"github.com/lanceql/lanceql/lance"
)

func wantContent(t *testing.T, s *bucket.Store, location string, want []byte) {
	t.Helper()
	if got, err := read(t, s, location, 0, -1); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: %.20q, %v; want %.20q", location, got, err, want)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), buckettest.HubToken) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

// onHub runs test with a clock that moves only when everything waits.
func onHub(t *testing.T, rules buckettest.HubRules, test func(*testing.T, *buckettest.Hub)) {
	synctest.Test(t, func(t *testing.T) { test(t, buckettest.NewHubInMemory(t, rules)) })
}

// The sizes of page make the dataset small, only its table small, and neither.
func TestTheHubAnswersAlikeHoweverItIsListed(t *testing.T) {
	for _, pageSize := range []int{1000, 4, 1} {
		h := buckettest.NewHub(t, buckettest.HubRules{Private: true, PageSize: pageSize})
		files := map[string][]byte{"a": []byte("small text"), "data/1 %2F#.bin": noise(1, 5000), "data/empty": nil, "z/y/x": noise(2, 900)}
		for name, data := range files {
			h.Put("t.lance/"+name, data)
		}
		for i := range 20 {
			h.Put(fmt.Sprint("t.lance2/", i), nil)
		}
		s, table := h.Store(), h.URL+"/t.lance"
		for _, c := range []struct {
			dir       string
			recursive bool
			want      []string
		}{
			{h.URL, false, []string{"t.lance/", "t.lance2/"}},
			{table, false, []string{"a", "data/", "z/"}},
			{table, true, []string{"a", "data/1 %2F#.bin", "data/empty", "z/y/x"}},
			{table + "/z", false, []string{"y/"}},
			{table + "/absent", true, nil},
			{h.URL + "/absent", false, nil},
		} {
			if got, err := list(t, s, c.dir, c.recursive); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("pages of %d, %s: %q, %v", pageSize, c.dir, got, err)
			}
		}
		for listed, err := range s.List(t.Context(), table, true) {
			data := files[strings.TrimPrefix(listed.Location, table+"/")]
			if info, statErr := s.Stat(t.Context(), listed.Location); cmp.Or(err, statErr) != nil || info != listed || info.Size != int64(len(data)) {
				t.Errorf("pages of %d: listed %+v, but stat gives %+v, %v", pageSize, listed, info, statErr)
			}
			wantContent(t, s, listed.Location, data)
			if got, err := read(t, s, listed.Location, 2, 5); data != nil && (err != nil || !bytes.Equal(got, data[2:7])) {
				t.Errorf("pages of %d, a range of %s: %v", pageSize, listed.Location, err)
			}
		}
		for _, missing := range []string{table + "/absent", table + "/data"} {
			_, err := s.Stat(t.Context(), missing)
			wantError(t, err, lance.ErrNotFound, "no such object")
			_, err = read(t, s, missing, 0, 1)
			wantError(t, err, lance.ErrNotFound, "no such object")
		}
	}
}

func TestHubRevisions(t *testing.T) {
	onHub(t, buckettest.HubRules{}, func(t *testing.T, h *buckettest.Hub) {
		h.Put("f", []byte("old"))
		commit := h.Branch("v1")
		h.Branch("team/try")
		h.Branch("refs/pr/7")
		h.Put("f", []byte("new"))
		for _, revision := range []string{"v1", "team%2Ftry", "refs/pr/7", commit} {
			wantContent(t, h.Store("hf_revision=main"), h.URL+"@"+revision+"/f", []byte("old"))
			wantContent(t, h.Store("hf_revision="+revision), h.URL+"/f", []byte("old"))
		}
		wantContent(t, h.Store("revision=team/try"), h.URL+"/f", []byte("old"))
		_, err := list(t, h.Store(), h.URL+"@absent", false)
		wantError(t, err, lance.ErrNotFound, "no such revision")

		s := h.Store()
		wantContent(t, s, h.URL+"@"+commit+"/f", []byte("old"))
		before := h.Counts().APICalls
		time.Sleep(time.Hour)
		if wantContent(t, s, h.URL+"@"+commit+"/f", []byte("old")); h.Counts().APICalls != before {
			t.Error("a commit was looked at again")
		}
	})
}

func TestAHubCommitShowsAtTheNextLook(t *testing.T) {
	onHub(t, buckettest.HubRules{}, func(t *testing.T, h *buckettest.Hub) {
		location, s := h.Put("f", noise(1, 100)), h.Store()
		wantContent(t, s, location, noise(1, 100))
		h.Put("f", noise(2, 100))
		time.Sleep(29 * time.Second)
		wantContent(t, s, location, noise(1, 100))
		time.Sleep(time.Second)
		wantContent(t, s, location, noise(2, 100))

		// A commit that is gone is not a file that is gone.
		h.Put("g", []byte("text"))
		time.Sleep(30 * time.Second)
		wantContent(t, s, h.URL+"/g", []byte("text"))
		h.Squash()
		_, err := read(t, s, h.URL+"/g", 0, -1)
		wantError(t, err, lance.ErrUnavailable, "try again")
		wantContent(t, s, h.URL+"/g", []byte("text"))
	})
}

func TestAHubLinkIsKeptUntilItExpires(t *testing.T) {
	onHub(t, buckettest.HubRules{Private: true}, func(t *testing.T, h *buckettest.Hub) {
		location, s := h.Put("f", noise(1, 1000)), h.Store()
		readTogether := func(resolves int) {
			t.Helper()
			var group sync.WaitGroup
			for range 50 {
				group.Go(func() { wantContent(t, s, location, noise(1, 1000)) })
			}
			if group.Wait(); h.Counts().Resolves != resolves {
				t.Errorf("%+v, want %d resolves", h.Counts(), resolves)
			}
		}
		readTogether(1)
		time.Sleep(50 * time.Minute)
		readTogether(1)
		time.Sleep(11 * time.Minute)
		if readTogether(2); h.Counts().Expired != 0 {
			t.Error("a link was used after its time")
		}
		h.RevokeLinks()
		if wantContent(t, s, location, noise(1, 1000)); h.Counts().Expired != 1 {
			t.Errorf("%+v, want one refusal", h.Counts())
		}
		readTogether(3)
	})
}

func TestTheHubsRateLimit(t *testing.T) {
	onHub(t, buckettest.HubRules{Resolves: 1, APICalls: 2}, func(t *testing.T, h *buckettest.Hub) {
		first, second, s := h.Put("1", noise(1, 100)), h.Put("2", noise(2, 100)), h.Store()
		wantContent(t, s, first, noise(1, 100))
		for range 3 {
			_, err := read(t, s, second, 0, -1)
			wantError(t, err, lance.ErrUnavailable, "limiting the rate of requests (HTTP 429); try again in 5m")
			wantError(t, err, lance.ErrUnavailable, "set HF_TOKEN")
		}
		if h.Counts().Throttled != 1 {
			t.Errorf("%+v: it kept asking", h.Counts())
		}
		time.Sleep(time.Minute)
		wantContent(t, s, first, noise(1, 100)) // from the last commit known, by the link that is kept
		time.Sleep(230 * time.Second)
		wantContent(t, s, second, noise(2, 100)) // after the ten seconds that are left
	})
}

func TestTheHubsRefusalsSayWhatToDo(t *testing.T) {
	private, gated, other := buckettest.HubRules{Private: true}, buckettest.HubRules{Gated: true}, buckettest.HubToken+"2"
	for _, c := range []struct {
		rules               buckettest.HubRules
		token, suffix, want string
	}{
		{private, "", "", "does not exist, or is private: check its name, or set HF_TOKEN"},
		{private, other, "", "the token may not read it"},
		{private, "hf_revoked", "", "does not accept the token"},
		{private, buckettest.HubToken, "-absent", "acme/tables-absent does not exist"},
		{gated, "", "", "is gated: accept its terms on its page at the Hugging Face Hub, and set HF_TOKEN"},
		{gated, other, "", "as the owner of the token"},
	} {
		onHub(t, c.rules, func(t *testing.T, h *buckettest.Hub) {
			h.Put("f", noise(1, 100))
			s := h.Store("hf_token=" + c.token)
			for range 10 {
				_, err := read(t, s, h.URL+c.suffix+"/f", 0, -1)
				wantError(t, err, lance.ErrForbidden, c.want)
			}
			if h.Counts().APICalls > 2 {
				t.Errorf("%s: %+v", c.want, h.Counts())
			}
		})
	}
}

func TestHubLinksAreHandedOutOnlyWhereSafe(t *testing.T) {
	video := bucket.PresignOptions{Lifetime: 2 * time.Hour, ContentType: "video/mp4", ContentDisposition: "inline"}
	brief, download, document := video, video, video
	brief.Lifetime, download.ContentDisposition, document.ContentType = time.Minute, "attachment", "application/pdf"
	for _, c := range []struct {
		private bool
		key     string
		options bucket.PresignOptions
		want    bool
	}{
		{true, "large", video, true}, {false, "large", brief, true},
		{true, "large", brief, false}, {false, "large", download, false}, {false, "large", document, false}, {true, "small", video, false},
	} {
		onHub(t, buckettest.HubRules{Private: c.private}, func(t *testing.T, h *buckettest.Hub) {
			h.Put("large", noise(1, 100))
			h.Put("small", []byte("text"))
			link, err := h.Store().Presign(t.Context(), h.URL+"/"+c.key, c.options)
			if strings.HasPrefix(link, h.FilesOrigin) != c.want || errors.Is(err, lance.ErrUnsupported) == c.want {
				t.Errorf("%+v: %q, %v", c, link, err)
			}
		})
	}
}

// firstRequest is what a read would send. Nothing leaves the process.
func firstRequest(t *testing.T, location string, environment map[string]string, options ...string) string {
	t.Helper()
	var sent []string
	s := answered(t, environment, func(w http.ResponseWriter, r *http.Request) {
		sent = append(sent, r.URL.String()+" "+r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusForbidden)
	}, options...)
	if _, err := read(t, s, location, 0, 1); len(sent) == 0 {
		t.Fatalf("%s: %v", location, err)
	}
	return strings.TrimSpace(sent[0])
}

// answered is a store whose every request goes to a function.
func answered(t *testing.T, environment map[string]string, answer buckettest.Answering, options ...string) *bucket.Store {
	t.Helper()
	s, err := bucket.New(bucket.Options{StorageOptions: options, Transport: answer, Getenv: func(name string) string { return environment[name] }})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestHubOptionsAndVariables(t *testing.T) {
	const call = "/api/datasets/o/r/revision/main?expand=sha"
	for _, c := range []struct {
		environment map[string]string
		option      string
		want        string
	}{
		{map[string]string{"TOKEN": "hf_a", "REVISION": "b", "ROOT": "/c"}, "token=for-aws", "https://huggingface.co" + call},
		{map[string]string{"HF_TOKEN": "hf_a\n", "HF_ENDPOINT": "https://mirror.test/hub/"}, "", "https://mirror.test/hub" + call + " Bearer hf_a"},
		{map[string]string{"HUGGINGFACE_TOKEN": "hf_a"}, "", "https://huggingface.co" + call + " Bearer hf_a"},
		{map[string]string{"HF_TOKEN": "hf_a"}, "token=hf_b", "https://huggingface.co" + call + " Bearer hf_b"},
	} {
		if got := firstRequest(t, "hf://datasets/o/r/f", c.environment, c.option); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestTheHubsRedirectsNeverLeaveTLS(t *testing.T) {
	s := answered(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Scheme != "https" {
			t.Errorf("it asked for %s", r.URL)
		}
		http.Redirect(w, r, "http://hub.test/", http.StatusFound)
	}, "hf_endpoint=https://hub.test", "hf_token="+buckettest.HubToken)
	_, err := s.Stat(t.Context(), "hf://datasets/o/r/f")
	wantError(t, err, lance.ErrUnavailable, "not https://")
}

const readThroughHub = `
import os, pathlib, sys
endpoint, token, dataset, table, home = sys.argv[1:]
os.environ.update(HF_ENDPOINT=endpoint, HF_HOME=home, HF_TOKEN=token, HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1",
                  HF_HUB_DISABLE_UPDATE_CHECK="1", HF_HUB_DISABLE_PROGRESS_BARS="1", NO_PROXY="127.0.0.1")
import huggingface_hub as hub, lance
from huggingface_hub import errors

local = lance.dataset(table)
for options in [{}, {"hf_revision": "team/try"}]:
    remote = lance.dataset(f"hf://datasets/{dataset}/t.lance", storage_options=options)
    assert remote.to_table() == local.to_table() and len(remote.versions()) == len(local.versions())

api, repo = hub.HfApi(), dict(repo_id=dataset, repo_type="dataset")
files = {f"t.lance/{p.relative_to(table).as_posix()}": p.read_bytes() for p in pathlib.Path(table).rglob("*") if p.is_file()}
listed = {f.path: f for f in api.list_repo_tree(**repo, path_in_repo="t.lance", recursive=True) if isinstance(f, hub.RepoFile)}
assert listed.keys() == files.keys() and {f.lfs is None for f in listed.values()} == {True, False}
commit = api.dataset_info(dataset, revision="team/try", expand=["sha"]).sha
for name, content in files.items():
    found = hub.get_hf_file_metadata(hub.hf_hub_url(**repo, filename=name))
    entry = listed[name]
    assert (found.commit_hash, found.size, found.etag) == (commit, entry.size, entry.lfs.sha256 if entry.lfs else entry.blob_id)
    assert pathlib.Path(hub.hf_hub_download(**repo, filename=name)).read_bytes() == content
assert [f.path for f in api.get_paths_info(**repo, paths=[name, "absent"])] == [name]

def refused(kind, call):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(kind)

metadata = lambda name, **more: hub.get_hf_file_metadata(hub.hf_hub_url(**repo, filename=name), **more)
refused(errors.GatedRepoError, lambda: metadata(name, token=False))
refused(errors.EntryNotFoundError, lambda: metadata("absent"))
refused(errors.RevisionNotFoundError, lambda: api.dataset_info(dataset, revision="absent"))
# The client takes a bare 401 for a missing dataset only at an https:// address.
assert refused(errors.HfHubHTTPError, lambda: api.dataset_info("acme/absent", token=False)).response.status_code == 401
refused(errors.RepositoryNotFoundError, lambda: api.dataset_info("acme/absent"))
assert "reached your 'api' rate limit" in str(refused(errors.HfHubHTTPError, lambda: [api.dataset_info(dataset) for _ in range(200)]))
`

func TestTheOfficialClientsReadThroughTheStandIn(t *testing.T) {
	h := buckettest.NewHub(t, buckettest.HubRules{Gated: true, PageSize: 3, APICalls: 200})
	table := testtables.Path(t, "history")
	h.Upload(table, "t.lance")
	h.Branch("team/try")
	testtables.Python(t, readThroughHub, h.Endpoint, buckettest.HubToken, buckettest.HubDataset, table, t.TempDir())
	if counts := h.Counts(); counts.Downloads == 0 || counts.Throttled == 0 {
		t.Errorf("%+v", counts)
	}
}
