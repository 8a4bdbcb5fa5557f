package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// input reads a query or its variables from wherever an argument says that they are.
type input struct {
	stdin    io.Reader
	maxBytes int64
}

// read takes "-" for standard input, and "@name", or anything without a brace, for a file: every query and every
// JSON object has one.
func (in input) read(ctx context.Context, what, argument string) (string, error) {
	from := in.stdin
	name, marked := strings.CutPrefix(argument, "@")
	switch {
	case name == "-":
	case !marked && strings.Contains(argument, "{"):
		from = strings.NewReader(argument)
	default:
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) && !marked {
			return "", fmt.Errorf("%s, %q, has no braces and is not a file; put it in quotes, as in '{ … }'", what, name)
		}
		if err != nil {
			return "", fmt.Errorf("cannot read %s: %w", what, err)
		}
		defer file.Close()
		from = file
	}
	raw, err := readAll(ctx, io.LimitReader(from, min(in.maxBytes, math.MaxInt64-1)+1))
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", what, err)
	}
	if int64(len(raw)) > in.maxBytes {
		return "", fmt.Errorf("%s is longer than %d bytes (--max-body-bytes)", what, in.maxBytes)
	}
	text, err := decodeText(raw)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", what, err)
	}
	return text, nil
}

// readAll lets Ctrl-C end a wait for standard input.
func readAll(ctx context.Context, r io.Reader) ([]byte, error) {
	var (
		raw  []byte
		done = make(chan error, 1)
	)
	go func() {
		var err error
		raw, err = io.ReadAll(r)
		done <- err
	}()
	select {
	case err := <-done:
		return raw, err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}

// decodeText takes UTF-8, UTF-16 and UTF-32 as editors and PowerShell save them. It does not guess at an 8-bit
// code page: a misread letter in a condition would silently match other rows.
func decodeText(raw []byte) (string, error) {
	if wide := wideEncoding(raw); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(raw)
		if err != nil {
			return "", err
		}
		// The decoder replaces what it cannot read, which a round trip shows.
		if again, err := wide.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(again, raw) {
			return "", errors.New("it is damaged UTF-16 or UTF-32; save it as UTF-8")
		}
		raw = decoded
	}
	text := string(raw)
	for at, c := range text {
		if c == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			return "", fmt.Errorf("line %d has the byte 0x%X, which is not UTF-8; save it as UTF-8", lineOf(text, at), text[at])
		}
	}
	// DOS tools end a file with Ctrl-Z.
	return strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a"), nil
}

// wideEncoding goes by the byte order mark, or else by the zeros around the first character, which is ASCII.
func wideEncoding(raw []byte) encoding.Encoding {
	var head [4]byte
	if copy(head[:], raw) < len(head) {
		return nil
	}
	switch {
	case head[0] == 0 && head[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head[2] == 0 && head[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head[0] == 0 || (head[0] == 0xFE && head[1] == 0xFF):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case head[1] == 0 || (head[0] == 0xFF && head[1] == 0xFE):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return nil
}

func lineOf(text string, offset int) int {
	return 1 + strings.Count(text[:min(max(offset, 0), len(text))], "\n")
}
