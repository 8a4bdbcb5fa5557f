package compatibility

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg" // Thumbnails are JPEGs or PNGs.
	_ "image/png"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// request is one HTTP request. It is a POST if it has a body, and by default a GET otherwise.
type request struct {
	Name    string            `json:"name"`
	Method  string            `json:"method,omitempty"`
	Path    string            `json:"path"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    any               `json:"body,omitempty"`
	// Thumbnail has the body compared as a picture, since an encoder's bytes may change with the Go release.
	Thumbnail bool `json:"thumbnail,omitempty"`
	Answer    any  `json:"answer"`
}

// keptHeaders are the headers of an answer that clients act on.
var keptHeaders = []string{
	"Accept-Ranges", "Access-Control-Allow-Origin", "Content-Disposition", "Content-Range", "Content-Type", "Etag",
	"Sec-Websocket-Protocol",
}

func (r request) send(t *testing.T, server string) (*http.Response, []byte) {
	t.Helper()
	method, body := cmp.Or(r.Method, http.MethodGet), []byte(nil)
	if r.Body != nil {
		method, body = http.MethodPost, encode(t, r.Body)
	}
	sent, err := http.NewRequestWithContext(t.Context(), method, server+r.Path, bytes.NewReader(body))
	must(t, err)
	for name, value := range r.Headers {
		sent.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(sent)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response, nil
	}
	body, err = io.ReadAll(response.Body)
	must(t, err)
	return response, body
}

// answer sends the request, and describes those parts of the response that no later version may change.
func (r request) answer(t *testing.T, server string) object {
	response, body := r.send(t, server)
	headers := object{}
	for _, name := range keptHeaders {
		if value := response.Header.Get(name); value != "" {
			headers[name] = value
		}
	}
	answer := object{"status": response.StatusCode, "headers": headers}

	// Only a stored value has a lasting tag. That of an external object, which is no-cache, follows its file's date.
	isBlob := strings.HasPrefix(r.Path, "/blobs/") && response.StatusCode < http.StatusBadRequest
	if !isBlob || r.Thumbnail || strings.Contains(response.Header.Get("Cache-Control"), "no-cache") {
		delete(headers, "Etag")
	}
	switch kind := response.Header.Get("Content-Type"); {
	case len(body) == 0:
	case isBlob && r.Thumbnail:
		answer["picture"] = describePicture(t, body)
	case isBlob:
		answer["size"], answer["sha256"] = len(body), digest(body)
	case strings.Contains(kind, "json"):
		answer["json"] = describeJSON(t, body)
	case strings.Contains(kind, "arrow"):
		answer["arrow"] = describeArrow(t, body)
	case strings.Contains(kind, "event-stream"):
		answer["events"] = describeEvents(t, body)
	}
	return answer
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// unstableKeys hold wording, measurements, advice, or URLs that were signed just now.
var unstableKeys = set(
	"message", "hint", "url", "measuredAt", "findings", "reads", "bytesRead", "blobBytesRead", "headBytesRead", "batches",
)

func describeJSON(t *testing.T, data []byte) any {
	value := decode[any](t, data)
	maskUnstable(value)
	return value
}

func maskUnstable(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			maskUnstable(item)
		}
	case object:
		for key, item := range value {
			if unstableKeys[key] != nil {
				value[key] = anything
			} else {
				maskUnstable(item)
			}
		}
	}
}

// describePicture gives the pixels' digest only for a PNG, since JPEG encoders lose different details.
func describePicture(t *testing.T, data []byte) object {
	picture, format, err := image.Decode(bytes.NewReader(data))
	must(t, err)
	described := object{"width": picture.Bounds().Dx(), "height": picture.Bounds().Dy()}
	if format == "png" {
		pixels := image.NewNRGBA(picture.Bounds())
		draw.Draw(pixels, pixels.Rect, picture, pixels.Rect.Min, draw.Src)
		described["pixels"] = digest(pixels.Pix)
	}
	return described
}

// describeArrow gives a stream's columns and rows, however they are divided into batches.
func describeArrow(t *testing.T, data []byte) object {
	stream, err := ipc.NewReader(bytes.NewReader(data))
	must(t, err)
	defer stream.Release()
	var lines bytes.Buffer
	for stream.Next() {
		must(t, array.RecordToJSON(stream.RecordBatch(), &lines))
	}
	must(t, stream.Err())
	var rows []any
	for line := range bytes.Lines(lines.Bytes()) {
		rows = append(rows, describeJSON(t, line))
	}
	return object{"columns": describeFields(stream.Schema().Fields()), "rows": rows}
}

// describeFields does not use a type's String, whose form changes between releases of arrow-go.
func describeFields(fields []arrow.Field) (described []object) {
	for _, field := range fields {
		column := object{"name": field.Name, "type": field.Type.Name()}
		if nested, ok := field.Type.(arrow.NestedType); ok {
			column["fields"] = describeFields(nested.Fields())
		}
		described = append(described, column)
	}
	return described
}

var serverSentEvent = regexp.MustCompile(`(?m)^event: *(\w+)(?:\ndata: *(\{.*))?`)

func describeEvents(t *testing.T, data []byte) (events []object) {
	for _, match := range serverSentEvent.FindAllSubmatch(data, -1) {
		event := object{"event": string(match[1])}
		if match[2] != nil {
			event["data"] = describeJSON(t, match[2])
		}
		events = append(events, event)
	}
	return events
}
