package buckettest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// memoryS3 answers HeadObject, GetObject and ListObjectsV2 for one bucket.
type memoryS3 struct {
	name    string
	mu      sync.RWMutex
	objects map[string]memoryObject
}

type memoryObject struct {
	Key          string
	Size         int
	ETag         string
	LastModified time.Time
	data         []byte
}

func (m *memoryS3) put(_ context.Context, key string, data []byte) error {
	sum := sha256.Sum256(data)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.objects[key] = memoryObject{key, len(data), fmt.Sprintf(`"%x"`, sum[:16]), time.Now().UTC(), bytes.Clone(data)}
	return nil
}

func (m *memoryS3) remove(_ context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, key)
	return nil
}

func (m *memoryS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	query := r.URL.Query()
	m.mu.RLock()
	object, found := m.objects[key]
	m.mu.RUnlock()
	switch {
	case !strings.Contains(r.Header.Get("Authorization"), "Credential="+AccessKey+"/") && !strings.HasPrefix(query.Get("X-Amz-Credential"), AccessKey+"/"):
		writeError(w, http.StatusForbidden, "InvalidAccessKeyId")
	case name != m.name:
		writeError(w, http.StatusNotFound, "NoSuchBucket")
	case key == "":
		m.list(w, query)
	case !found:
		writeError(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", object.ETag)
		w.Header().Set("Content-Type", cmp.Or(query.Get("response-content-type"), "application/octet-stream"))
		if disposition := query.Get("response-content-disposition"); disposition != "" {
			w.Header().Set("Content-Disposition", disposition)
		}
		http.ServeContent(w, r, "", object.LastModified, bytes.NewReader(object.data))
	}
}

func writeError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (m *memoryS3) list(w http.ResponseWriter, query url.Values) {
	type commonPrefix struct{ Prefix string }
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		Contents              []memoryObject
		CommonPrefixes        []commonPrefix
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
	}
	prefix, last := query.Get("prefix"), query.Get("continuation-token")
	room, err := strconv.Atoi(query.Get("max-keys"))
	if err != nil || room > 1000 {
		room = 1000
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		rest, under := strings.CutPrefix(key, prefix)
		folder, _, nested := strings.Cut(rest, "/")
		if nested = nested && query.Get("delimiter") == "/"; nested {
			key = prefix + folder + "/"
		}
		if !under || key <= last {
			continue
		}
		if room == 0 {
			page.IsTruncated, page.NextContinuationToken = true, last
			break
		}
		if nested {
			page.CommonPrefixes = append(page.CommonPrefixes, commonPrefix{key})
		} else {
			page.Contents = append(page.Contents, m.objects[key])
		}
		last = key
		room--
	}
	_ = xml.NewEncoder(w).Encode(page)
}
