package store

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// scheme returns "s3" for "s3://bucket/key", and "" for a path.
func scheme(location string) string {
	end := strings.IndexAny(location, `:/\`)
	if end < 2 || !strings.HasPrefix(location[end:], "://") { // one letter is a Windows drive
		return ""
	}
	return location[:end]
}

// IsRemote reports whether a clean location is a URL.
func IsRemote(location string) bool { return scheme(location) != "" }

// IsAbsolute reports whether a path or URL means the same from any working directory.
func IsAbsolute(typed string) bool {
	return scheme(typed) != "" || strings.HasPrefix(typed, "/") || filepath.IsAbs(typed) || strings.HasPrefix(typed, "file:/")
}

// Clean is lance.CleanLocation.
func Clean(typed string) (string, error) {
	name := strings.ToLower(scheme(typed))
	switch {
	case typed == "" || strings.ContainsRune(typed, 0):
		return "", fault.New(fault.ErrInvalid, "a location must not be empty or hold a NUL")
	case name == "file" || name == "file+uring" || name == "file-object-store":
		typed = filePath(typed[len(name)+len("://"):])
	case name != "":
		// The query names the DynamoDB table through which writers commit, and is no part of the key.
		if before, query, _ := strings.Cut(typed, "?"); name == "s3+ddb" && strings.Contains(query, "ddbTableName=") {
			typed = before
		}
		bucket, key, _ := strings.Cut(typed[len(name)+len("://"):], "/")
		if bucket == "" {
			return "", fault.New(fault.ErrInvalid, "a %s:// location needs a bucket", name)
		}
		return Join(name+"://"+bucket, key), nil
	case strings.HasPrefix(typed, "file:/"):
		typed = filePath(typed[len("file:"):])
	}
	absolute, err := filepath.Abs(typed)
	if err != nil {
		return "", fault.New(fault.ErrInvalid, "the working directory is unknown")
	}
	return filepath.ToSlash(absolute), nil
}

// filePath decodes the path of a file URL. It is not parsed as a URL, because people leave "#", "?"
// and a lone "%" unescaped.
func filePath(escaped string) string {
	if rest, ok := strings.CutPrefix(escaped, "localhost/"); ok {
		escaped = "/" + rest
	}
	decoded := Unescape(escaped)
	if len(decoded) > 1 && filepath.VolumeName(decoded[1:]) != "" { // "/C:/data"
		return decoded[1:]
	}
	return decoded
}

// Unescape undoes percent-encoding, and leaves text that is not percent-encoded as it is.
func Unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// Join appends a relative path and resolves its dot segments, so that Within can be trusted. It
// never climbs out of a bucket.
func Join(dir, relative string) string {
	name := scheme(dir)
	if name == "" {
		return filepath.ToSlash(filepath.Join(dir, relative))
	}
	bucket, key, _ := strings.Cut(dir[len(name)+len("://"):], "/")
	return name + "://" + bucket + strings.TrimSuffix(path.Join("/", key, relative), "/")
}

// Within is lance.Within.
func Within(location, dir string) bool {
	rest, ok := strings.CutPrefix(location, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || strings.HasSuffix(dir, "/"))
}
