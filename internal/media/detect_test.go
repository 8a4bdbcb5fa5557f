package media

import (
	"strings"
	"testing"
)

func TestDetect(t *testing.T) {
	const text = "text/plain; charset=utf-8 .txt"
	packet := "\x47\x40\x00\x10\x00" + strings.Repeat("\xff", 183)
	for head, want := range map[string]string{
		"":                 "application/octet-stream .bin",
		"\x00\x01\x02\x03": "application/octet-stream .bin",
		"\xff\xd8\xff\xe0": "image/jpeg .jpg",
		"GIF89a\x01\x00":   "image/gif .gif",
		"II+\x00\x08\x00":  "image/tiff .tiff",
		"\x00\x00\x00\x18ftypM4A \x00\x00\x00\x00M4A isom\x00\x00":          "audio/mp4 .m4a",
		"RF64\xff\xff\xff\xffWAVEds64":                                      "audio/wav .wav",
		"\x93NUMPY\x01\x00":                                                 "application/x-npy .npy",
		"PK\x03\x04" + strings.Repeat("\x00", 22) + "\x05\x00\x00\x00a.npy": "application/x-npz .npz",
		"PK\x03\x04" + strings.Repeat("\x00", 22) + "\x05\x00\x00\x00a.txt": "application/zip .zip",
		strings.Repeat(packet, 20):                                          "video/mp2t .ts",
		strings.Repeat("\x00\x00\x00\x00"+packet, 20):                       "video/mp2t .m2ts",
		"MZ\x90\x00\x03\x00":                                                "application/vnd.microsoft.portable-executable .exe",

		// Formats that are all text keep their type.
		"%PDF-1.7\n":                                "application/pdf .pdf",
		"#EXTM3U\nfile.ts\n":                        "application/vnd.apple.mpegurl .m3u",
		"0\nSECTION\n2\nHEADER\n":                   "image/vnd.dxf .dxf",
		"<!DOCTYPE html><p>hi":                      "text/html; charset=utf-8 .html",
		`<svg xmlns="http://www.w3.org/2000/svg"/>`: "image/svg+xml .svg",
		"[" + strings.Repeat(`"long", `, 500):       "application/json .json",

		// Text that starts as a binary format does.
		"plain words":                text,
		"MZ is a motorcycle brand\n": text,
		"BMW makes cars":             text,
		"ID3 tags hold a title":      text,
		"GIF89a is a format":         text,
		"OTTO went home":             text,
		"BZh is how bzip2 starts":    text,
		"The free market":            text,
		"x^2 + y^2":                  text,
		strings.Repeat("G", 2000):    text,
		"MZ,brand\n1,2\n":            "text/csv; charset=utf-8 .csv",

		"WEBVTT\n\n00:00.000 --> 00:01.000\n今天\n":          "text/vtt; charset=utf-8 .vtt",
		"1\n00:00:00,000 --> 00:00:01,000\n今天\n":           "application/x-subrip; charset=utf-8 .srt",
		"a" + strings.Repeat("今", 2000):                    text,
		"A café, at night\nA dog, asleep\n":                text,
		"name,place\nZoë,\"Paris, France\"\n":              "text/csv; charset=utf-8 .csv",
		"1, 2\n3, 4\n":                                     "text/csv; charset=utf-8 .csv",
		"name\tplace\nZo\xeb\tParis\n":                     "text/tab-separated-values; charset=windows-1252 .tsv",
		strings.Repeat("word ", 300) + "caf\xe9 au lait\n": "text/plain; charset=windows-1252 .txt",
		"xyz\x7f\x80\x81":                                  "text/plain .txt",
		"\xff\xfeh\x00i\x00":                               "text/plain; charset=utf-16le .txt",
	} {
		if got := Detect([]byte(head)); got.Header+" "+got.Extension != want || !strings.HasPrefix(got.Header, got.Name) {
			t.Errorf("Detect(%.40q) = %v, want %s", head, got, want)
		}
	}
}
