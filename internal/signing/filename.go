package signing

import "strings"

// The name of a file is one of
//
//	0, "path"
//	1, "folder", 16 raw bytes    <folder>data/<24 binary digits><26 hexadecimal digits>.lance
//	2, "folder", 16 raw bytes    <folder>data/<UUID>.lance
//	3, "folder", 16 raw bytes    <folder>_blobs/<UUID>.blob
//
// The bytes are the digits, highest bit first. The folder is empty but for a branch's own files. Packing the names
// that Lance gives takes a third off a URL's length.

// namePatterns has each form but the first. An 'x' is a hexadecimal digit, and a '?' a binary one.
var namePatterns = [...]string{
	1: "data/????????????????????????xxxxxxxxxxxxxxxxxxxxxxxxxx.lance",
	2: "data/xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx.lance",
	3: "_blobs/xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx.blob",
}

const digits = "0123456789abcdef"

// digitBits is 0 for a character of a pattern that stands for itself.
func digitBits(c byte) int {
	switch c {
	case '?':
		return 1
	case 'x':
		return 4
	}
	return 0
}

// nameEncoder remembers the last name, since the values of a page mostly share their file.
type nameEncoder struct {
	name    string
	encoded []byte
}

func (e *nameEncoder) append(b []byte, name string) []byte {
	if name != e.name || e.encoded == nil {
		e.name, e.encoded = name, appendFileName(e.encoded[:0], name)
	}
	return append(b, e.encoded...)
}

func appendFileName(b []byte, name string) []byte {
	for form := 1; form < len(namePatterns); form++ {
		if at := len(name) - len(namePatterns[form]); at >= 0 {
			if packed, ok := packName(name[at:], namePatterns[form]); ok {
				return append(appendText(append(b, byte(form)), name[:at]), packed[:]...)
			}
		}
	}
	return appendText(append(b, 0), name)
}

func packName(name, pattern string) (packed [16]byte, ok bool) {
	filled := 0
	for i := range len(pattern) {
		bits := digitBits(pattern[i])
		if bits == 0 {
			if name[i] != pattern[i] {
				return packed, false
			}
			continue
		}
		digit := digitValues[name[i]]
		if digit>>bits != 0 {
			return packed, false
		}
		packed[filled/8] = packed[filled/8]<<bits | digit
		filled += bits
	}
	return packed, true
}

// digitValues is 255 for a character that is no digit.
var digitValues = func() (values [256]byte) {
	for c := range values {
		values[c] = byte(strings.IndexByte(digits, byte(c)))
	}
	return values
}()

func (r *claimReader) fileName() string {
	form, text := r.number(), r.text()
	if form == 0 {
		return text
	}
	packed := r.bytes(16)
	if r.short = r.short || form >= uint64(len(namePatterns)); r.short {
		return ""
	}
	name, used := []byte(namePatterns[form]), 0
	for i, c := range name {
		if bits := digitBits(c); bits > 0 {
			name[i] = digits[packed[used/8]<<(used%8)>>(8-bits)]
			used += bits
		}
	}
	return text + string(name)
}
