package media

import "testing"

func TestDetect(t *testing.T) {
	for head, want := range map[string]string{
		"":                     "application/octet-stream",
		"\x00\x01\x02\x03":     "application/octet-stream",
		"\xff\xd8\xff\xe0":     "image/jpeg",
		"GIF89a\x01\x00":       "image/gif",
		"%PDF-1.7\n":           "application/pdf",
		"plain words":          "text/plain",
		"<!DOCTYPE html><p>hi": "text/html",
		`<svg xmlns="http://www.w3.org/2000/svg"/>`:                "image/svg+xml",
		"\x00\x00\x00\x18ftypM4A \x00\x00\x00\x00M4A isom\x00\x00": "audio/mp4",
	} {
		if got := Detect([]byte(head)).Name; got != want {
			t.Errorf("Detect(%q) = %s, want %s", head, got, want)
		}
	}
}
