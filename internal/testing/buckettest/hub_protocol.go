package buckettest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The groups are the dataset, the call, the revision and the path.
var (
	hubAPIRoute  = regexp.MustCompile(`^/api/datasets/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/([^/]+)/?(.*))?$`)
	hubFileRoute = regexp.MustCompile(`^/datasets/([^/]+/[^/]+)/(resolve)/([^/]+)/(.*)$`)
	// The Hub sends the request for a small file on to this route.
	hubCacheRoute = regexp.MustCompile(`^/api/resolve-cache/datasets/([^/]+/[^/]+)()/([^/]+)/(.*)$`)
)

// ServeHTTP answers for both origins.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	answer := h.answerAsHub
	if "http://"+r.Host == h.FilesOrigin {
		answer = h.answerLink
	}
	h.mu.Lock()
	object := answer(w, r)
	h.mu.Unlock()
	if object != nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object.data))
	}
}

func hubError(w http.ResponseWriter, status int, code, message string) {
	if code != "" {
		w.Header().Set("X-Error-Code", code)
	}
	w.Header().Set("X-Error-Message", message)
	writeJSON(w, status, map[string]string{"error": message})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// answerAsHub either answers, or returns the file to send.
func (h *Hub) answerAsHub(w http.ResponseWriter, r *http.Request) *hubObject {
	h.commitChanges()
	route := hubAPIRoute.FindStringSubmatch(r.URL.EscapedPath())
	isFile := route == nil
	if !h.admit(w, isFile) {
		return nil
	}
	if isFile {
		if route = hubFileRoute.FindStringSubmatch(r.URL.EscapedPath()); route == nil {
			route = hubCacheRoute.FindStringSubmatch(r.URL.EscapedPath())
		}
	}
	if route == nil {
		hubError(w, http.StatusNotFound, "", "Sorry, we can't find the page you are looking for.")
		return nil
	}
	revision, _ := url.PathUnescape(cmp.Or(route[3], "main"))
	key, _ := url.PathUnescape(route[4])
	commit := cmp.Or(h.refs[revision], revision)
	files, known := h.commits[commit]
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	hidden := route[1] != HubDataset || h.rules.Private && token != HubToken
	switch {
	case token != "" && !strings.HasPrefix(token, HubToken): // A longer one is another user's.
		hubError(w, http.StatusUnauthorized, "", "Invalid credentials in Authorization header")
	case hidden && token == "":
		hubError(w, http.StatusUnauthorized, "", "Invalid username or password.")
	case hidden:
		hubError(w, http.StatusNotFound, "RepoNotFound", "Repository not found")
	case isFile && h.rules.Gated && token == "":
		hubError(w, http.StatusUnauthorized, "GatedRepo", "Access to this dataset is restricted.")
	case isFile && h.rules.Gated && token != HubToken:
		hubError(w, http.StatusForbidden, "GatedRepo", "You are not in the authorized list.")
	case !known:
		hubError(w, http.StatusNotFound, "RevisionNotFound", "Invalid rev id")
	case isFile:
		return h.resolve(w, commit, key, route[2] == "resolve")
	case route[2] == "tree":
		h.tree(w, r, files, strings.Trim(key, "/"))
	case route[2] == "paths-info":
		pathsInfo(w, r, files)
	default:
		writeJSON(w, http.StatusOK, map[string]string{"id": HubDataset, "sha": commit})
	}
	return nil
}

// admit counts a request against a fixed window.
func (h *Hub) admit(w http.ResponseWriter, isFile bool) bool {
	kind, quota, count := "api", h.rules.APICalls, &h.counts.APICalls
	if isFile {
		kind, quota, count = "resolvers", h.rules.Resolves, &h.counts.Resolves
	}
	if time.Since(h.window) >= h.rules.Window {
		h.window, h.spent = time.Now(), map[string]int{}
	}
	*count++
	h.spent[kind]++
	reset := h.rules.Window - time.Since(h.window)
	w.Header().Set("RateLimit", fmt.Sprintf("%q;r=%d;t=%d", kind, max(quota-h.spent[kind], 0), int(reset.Seconds())))
	w.Header().Set("RateLimit-Policy", fmt.Sprintf(`"fixed window";%q;q=%d;w=%d`, kind, quota, int(h.rules.Window.Seconds())))
	if h.spent[kind] > quota {
		h.counts.Throttled++
		hubError(w, http.StatusTooManyRequests, "", "Too many requests")
	}
	return h.spent[kind] <= quota
}

func (h *Hub) resolve(w http.ResponseWriter, commit, key string, redirect bool) *hubObject {
	object := h.commits[commit][key]
	w.Header().Set("X-Repo-Commit", commit)
	switch {
	case object == nil:
		hubError(w, http.StatusNotFound, "EntryNotFound", "Entry not found")
	case object.sha256 != "":
		expires := strconv.FormatInt(time.Now().Add(h.rules.LinkLifetime).Unix(), 10)
		w.Header().Set("X-Linked-Etag", `"`+object.sha256+`"`)
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(object.data)))
		w.Header().Set("Location", h.FilesOrigin+"/"+object.sha256+"?Expires="+expires+"&Signature="+h.signature(object.sha256, expires))
		w.WriteHeader(http.StatusFound)
	case redirect:
		w.Header().Set("Location", "/api/resolve-cache/datasets/"+HubDataset+"/"+commit+"/"+url.PathEscape(key))
		w.WriteHeader(http.StatusTemporaryRedirect)
	default:
		w.Header().Set("ETag", `"`+object.oid+`"`)
		return object
	}
	return nil
}

func (h *Hub) signature(id, expires string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, id, expires, h.linkKey)))
}

func (h *Hub) answerLink(w http.ResponseWriter, r *http.Request) *hubObject {
	h.counts.Downloads++
	if r.Header.Get("Authorization") != "" || strings.Contains(fmt.Sprint(r.URL, r.Header), HubToken) {
		h.t.Error("a token reached the second origin")
	}
	id, query := path.Base(r.URL.Path), r.URL.Query()
	expires, _ := strconv.ParseInt(query.Get("Expires"), 10, 64)
	if query.Get("Signature") != h.signature(id, query.Get("Expires")) || time.Now().Unix() > expires {
		h.counts.Expired++
		writeError(w, http.StatusForbidden, "AccessDenied")
		return nil
	}
	w.Header().Set("ETag", `"`+id+`"`)
	return h.large[id]
}

// describe takes a nil object for a folder.
func describe(key string, object *hubObject) map[string]any {
	if object == nil {
		return map[string]any{"type": "directory", "path": key, "size": 0, "oid": strings.Repeat("0", 40)}
	}
	entry := map[string]any{"type": "file", "path": key, "size": len(object.data), "oid": object.oid}
	if object.sha256 != "" {
		entry["lfs"] = map[string]any{"oid": object.sha256, "size": len(object.data), "pointerSize": 130}
	}
	return entry
}

func foldersOf(files map[string]*hubObject) map[string]bool {
	folders := map[string]bool{}
	for key := range files {
		for folder := path.Dir(key); folder != "." && !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return folders
}

// tree lists the folders before the files, so its pages are not in the order of the names.
func (h *Hub) tree(w http.ResponseWriter, r *http.Request, files map[string]*hubObject, folder string) {
	folders, query := foldersOf(files), r.URL.Query()
	if folder != "" && !folders[folder] {
		hubError(w, http.StatusNotFound, "EntryNotFound", "The folder does not exist")
		return
	}
	recursive, _ := strconv.ParseBool(query.Get("recursive"))
	keys := slices.DeleteFunc(append(slices.Sorted(maps.Keys(folders)), slices.Sorted(maps.Keys(files))...), func(key string) bool {
		name, under := strings.CutPrefix(key, strings.TrimPrefix(folder+"/", "/"))
		return !under || !recursive && strings.Contains(name, "/")
	})
	start, _ := strconv.Atoi(query.Get("cursor"))
	end := min(start+h.rules.PageSize, len(keys))
	if end < len(keys) {
		query.Set("cursor", strconv.Itoa(end))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, h.Endpoint, r.URL.EscapedPath(), query.Encode()))
	}
	page := []any{}
	for _, key := range keys[start:end] {
		page = append(page, describe(key, files[key]))
	}
	writeJSON(w, http.StatusOK, page)
}

func pathsInfo(w http.ResponseWriter, r *http.Request, files map[string]*hubObject) {
	_ = r.ParseForm()
	folders, found := foldersOf(files), []any{}
	for _, key := range r.PostForm["paths"] {
		if files[key] != nil || folders[key] {
			found = append(found, describe(key, files[key]))
		}
	}
	writeJSON(w, http.StatusOK, found)
}
