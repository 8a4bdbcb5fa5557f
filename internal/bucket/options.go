package bucket

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lanceql/lanceql/internal/base/suggest"
)

const defaultConcurrency = 256

// Options says how to reach buckets. The zero value takes everything from the environment.
type Options struct {
	StorageOptions   []string `name:"storage-option" env:"LANCEQL_STORAGE_OPTION" sep:"none" placeholder:"KEY=VALUE" help:"One of LanceDB's storage_options, such as region=eu-west-1 or endpoint=https://… (repeatable; one a line in the variable)."`
	StoreConcurrency int      `name:"store-concurrency" env:"LANCEQL_STORE_CONCURRENCY" default:"256" help:"Most requests that may wait for an object store's answer at once."`

	// Getenv replaces os.Getenv, so that a test is not steered by its machine.
	Getenv func(string) string `kong:"-"`
	// Transport replaces the network, so that a test can see a request without sending it.
	Transport http.RoundTripper `kong:"-"`
}

// Validate checks the options' form. It looks at neither the environment nor the network.
func (o Options) Validate() error {
	if o.StoreConcurrency < 0 {
		return errors.New("--store-concurrency must not be negative")
	}
	_, _, err := parseOptions(o.StorageOptions)
	return err
}

// optionAliases are the names of one option, the preferred first. Each, in upper case, is also its
// environment variable.
type optionAliases []string

var knownNames = map[string]bool{}

// defineOption makes names acceptable to --storage-option.
func defineOption(names ...string) optionAliases {
	for _, name := range names {
		knownNames[name] = true
	}
	return names
}

// clientOption defines a setting of the HTTP client, which any cloud's prefix may precede.
func clientOption(names ...string) optionAliases {
	all := slices.Clone(names)
	for _, name := range names {
		all = append(all, "aws_"+name, "google_"+name, "azure_"+name)
	}
	return defineOption(all...)
}

var (
	allowHTTP          = append(clientOption("allow_http"), defineOption("azure_storage_allow_http", "azure_storage_use_http")...)
	allowInvalidCerts  = clientOption("allow_invalid_certificates")
	connectTimeout     = clientOption("connect_timeout")
	readTimeout        = clientOption("read_timeout", "request_timeout", "timeout")
	userAgent          = clientOption("user_agent")
	proxyURL           = clientOption("proxy_url")
	proxyCACertificate = clientOption("proxy_ca_certificate")
	proxyExcludes      = clientOption("proxy_excludes")
	maxRetries         = defineOption("client_max_retries", "object_store_client_max_retries")
	retryTimeout       = defineOption("client_retry_timeout", "object_store_client_retry_timeout")

	// These concern writers, or tune Lance's own client. Accepting them lets a writer's options be reused as they are.
	_ = clientOption(
		"server_side_encryption", "sse_kms_key_id", "sse_bucket_key_enabled", "checksum_algorithm",
		"unsigned_payload", "conditional_put", "copy_if_not_exists", "disable_tagging", "disable_bulk_delete",
		"imdsv1_fallback", "default_content_type", "http1_only", "http2_only", "pool_idle_timeout",
		"pool_max_idle_per_host", "randomize_addresses", "download_retry_count", "use_opendal",
		"new_table_data_storage_version", "new_table_enable_v2_manifest_paths", "new_table_enable_stable_row_ids",
		"block_size", "local_fsync", "storage_options_refresh_offset_millis", "expires_at_millis",
	)
)

// parseOptions never quotes a value, or an entry that might be one. There is a warning for each option that it leaves out.
func parseOptions(entries []string) (given map[string]string, warnings []string, err error) {
	given = map[string]string{}
	for _, entry := range splitLines(entries) {
		key, value, ok := strings.Cut(entry, "=")
		key = strings.ToLower(strings.TrimSpace(key))
		if !ok {
			return nil, nil, invalid("--storage-option takes KEY=VALUE, and one has no '='")
		}
		if knownNames[key] {
			given[key] = value
			continue
		}
		warning, err := unknownOption(key)
		if err != nil {
			return nil, nil, err
		}
		warnings = append(warnings, warning)
	}
	return given, warnings, nil
}

// splitLines makes one entry of each line that starts with an option's name. Other lines continue
// a value, as those of a service account's key do.
func splitLines(entries []string) []string {
	var split []string
	for _, entry := range entries {
		first := true
		for line := range strings.SplitSeq(strings.TrimSpace(entry), "\n") {
			key, _, assigns := strings.Cut(line, "=")
			key = strings.ToLower(strings.TrimSpace(key))
			if first || knownNames[key] || assigns && looksLikeName(key) && strings.Contains(key, "_") {
				split = append(split, line)
			} else {
				split[len(split)-1] += "\n" + line
			}
			first = false
		}
	}
	return slices.DeleteFunc(split, func(entry string) bool { return entry == "" })
}

func looksLikeName(key string) bool {
	foreign := func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789_-.", r) }
	return key != "" && len(key) <= 48 && !strings.ContainsFunc(key, foreign) && (strings.ContainsAny(key, "_-") || len(key) <= 16)
}

var (
	// baseOption is Lance's form for an option of one of a table's base paths.
	baseOption = regexp.MustCompile(`^base_\d+\.`)
	// otherStoreOption is for a store that has no driver here. Some are a letter or two from the names of S3's.
	otherStoreOption = regexp.MustCompile(`^(oss|cos|tos|goosefs)_`)
)

// unknownOption goes on without an option, as Lance does. A slip in a known name is an error, though, because to ignore
// it would be to use another endpoint or other credentials than were meant.
func unknownOption(key string) (warning string, err error) {
	switch {
	case !looksLikeName(key):
		return "", invalid("a --storage-option does not start with an option's name; docs/command-line.md lists them")
	case baseOption.MatchString(key):
		return fmt.Sprintf("the storage option %s is ignored: every base path is read with the options that have no base_N prefix", key), nil
	case !otherStoreOption.MatchString(key):
		if nearest, ok := suggest.Correction(key, slices.Sorted(maps.Keys(knownNames)), 2); ok {
			return "", invalid("unknown storage option %q; did you mean %q?", key, nearest)
		}
	}
	return fmt.Sprintf("the storage option %s is unknown, and is ignored; docs/command-line.md lists the options", key), nil
}

// settings reads options, falling back on the environment. It keeps the first bad value's error,
// so that a caller checks once.
type settings struct {
	given  map[string]string
	getenv func(string) string
	err    error
}

// optionsOnly are never read from the environment, where they are as likely to be meant for something else. TOKEN may
// be some other service's secret, which must not be sent to a store.
var optionsOnly = map[string]bool{"token": true, "revision": true, "root": true}

func (s *settings) text(o optionAliases) string {
	for _, name := range o {
		if value := s.given[name]; value != "" {
			return value
		}
	}
	for _, name := range o {
		if value := s.getenv(strings.ToUpper(name)); value != "" && !optionsOnly[name] {
			return value
		}
	}
	return ""
}

func (s *settings) refuse(o optionAliases, want string) {
	if s.err == nil {
		s.err = invalid("the storage option %s (or its environment variable) must be %s", o[0], want)
	}
}

func (s *settings) flag(o optionAliases) bool {
	switch strings.ToLower(s.text(o)) {
	case "1", "true", "on", "yes", "y":
		return true
	case "", "0", "false", "off", "no", "n":
		return false
	}
	s.refuse(o, "true or false")
	return false
}

func (s *settings) count(o optionAliases, fallback int) int {
	text := s.text(o)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		s.refuse(o, "a whole number")
	}
	return n
}

var longUnits = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "secs", "s", "msec", "ms", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h")

// duration takes "30s", "2 min", or a bare number of seconds.
func (s *settings) duration(o optionAliases, fallback time.Duration) time.Duration {
	text := s.text(o)
	if text == "" {
		return fallback
	}
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(longUnits.Replace(text))
	if err != nil || d <= 0 {
		s.refuse(o, "a duration such as 30s")
	}
	return d
}

// endpoint checks the URL that option o gave. Plain HTTP needs allow_http, as in Lance, unless it stays on this machine.
func (s *settings) endpoint(o optionAliases, text string) string {
	if text == "" {
		return ""
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		s.refuse(o, "a URL that starts with https:// or http://")
	case u.Scheme == "http" && !isLoopback(u.Hostname()) && !s.flag(allowHTTP):
		s.refuse(o, "an https:// URL, unless allow_http=true")
	}
	return strings.TrimRight(text, "/")
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func (s *settings) givenAny(o optionAliases) bool {
	return slices.ContainsFunc(o, func(name string) bool { return s.given[name] != "" })
}
