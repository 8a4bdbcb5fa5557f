package analysis

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lanceql/lanceql/internal/testing/testtables"
)

func analyzerFor(t *testing.T, settings string) *Analyzer {
	t.Helper()
	s := Settings{Tokenizer: simple, Language: "English", LowerCase: true, Stem: true, RemoveStopWords: true, ASCIIFolding: true}
	if err := json.Unmarshal([]byte(settings), &s); err != nil {
		t.Fatal(err)
	}
	a, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func terms(a *Analyzer, text string) (terms []string) {
	for token := range a.Tokens(context.Background(), text) {
		if !token.Dropped {
			terms = append(terms, token.Term)
		}
	}
	return terms
}

// The expected terms are pylance 15's.
func TestTerms(t *testing.T) {
	for _, c := range []struct{ settings, text, want string }{
		{`{}`, "İstanbul ΟΔΟΣ Straße ǅ ﬁsh Ærø ½ naïve cafe\u0301 हिन्दी й a_b", "i̇stanbul|οδοσ|strasse|dz|fish|aero|12|naiv|cafe|हिन|दी|й|b"},
		{`{}`, "very only does doing you universities added", "veri|onli|doe|universiti|add"},
		{`{"max_token_length": 4}`, "cat cats éé", "cat"},
		{`{"base_tokenizer": "whitespace"}`, "don't dog's  A\u00a0b\x0ce", "don't|dog|a b|e"},
		{`{"base_tokenizer": "raw"}`, "The Dogs running", "the dogs run"},
		{`{"base_tokenizer": "ngram", "min_ngram_length": 2, "max_ngram_length": 3, "stem": false}`, "Ab cé", "ab|ab |b |b c| c| ce|ce"},
		{`{"language": "German"}`, "Die Häuser der Lehrerinnen", "haus|lehr"},
		{`{"language": "French"}`, "les chevaux continuellement", "cheval|continuel"},
		{`{"language": "Russian"}`, "и машины", "машин"},
	} {
		a := analyzerFor(t, c.settings)
		var split []string
		a.NewSplitter(len(c.text), func(term string, _ int, isStopWord bool) {
			if !isStopWord {
				split = append(split, term)
			}
		}).Split(t.Context(), c.text, 0)
		if got := strings.Join(terms(a, c.text), "|"); got != c.want || strings.Join(split, "|") != c.want {
			t.Errorf("%s: a query gives %q and a cell %q, want %q", c.settings, got, split, c.want)
		}
	}
}

func TestTermsEqualPylance(t *testing.T) {
	folder := t.TempDir()
	testtables.Python(t, "testdata/terms.py", folder)
	var cases []struct {
		Settings json.RawMessage
		Words    []string
		Terms    []string
	}
	recorded, err := os.ReadFile(filepath.Join(folder, "terms.json"))
	if err == nil {
		err = json.Unmarshal(recorded, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		a, wrong := analyzerFor(t, string(c.Settings)), []string{}
		for i, word := range c.Words {
			if got := strings.Join(terms(a, word), "|"); got != c.Terms[i] {
				wrong = append(wrong, fmt.Sprintf("%+q gives %+q, want %+q", word, got, c.Terms[i]))
			}
		}
		if len(wrong) > 0 {
			t.Errorf("%s: %d of %d differ: %v", c.Settings, len(wrong), len(c.Words), wrong[:min(len(wrong), 5)])
		}
	}
}

func TestEveryStartOfAWordFindsItsTerm(t *testing.T) {
	for language, words := range map[string]string{
		"English": "mountains running happiness studying cities hopefully relational generously agreed dying beautiful Cafés",
		"German":  "Häusern Lehrerinnen Möglichkeiten aerodynamisch",
		"French":  "continuellement chevaux parlaient",
		"Spanish": "corriendo naciones",
		"Russian": "машинами красивого привёзший",
	} {
		a := analyzerFor(t, `{"language": "`+language+`"}`)
		for word := range strings.FieldsSeq(words) {
			term := terms(a, word)[0]
			for end := range word + " " {
				if start, stems := a.Prefix(word[:end]); !strings.HasPrefix(term, start) && !slices.Contains(stems, term) {
					t.Errorf("%q does not find %q, only %q", word[:end], term, stems)
				}
			}
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	for says, s := range map[string]Settings{
		"jieba":                 {Tokenizer: "jieba/default"},
		"json":                  {Tokenizer: simple, Document: "json"},
		"stems Tamil":           {Tokenizer: simple, Language: "Tamil", Stem: true},
		"stop words of Turkish": {Tokenizer: simple, Language: "Turkish", RemoveStopWords: true},
		"earlier release":       {Tokenizer: simple, Language: "German", Stem: true, OldStems: true},
		"0 to 3":                {Tokenizer: ngram, MaxGram: 3},
	} {
		if _, err := New(s); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want it to say %q", err, says)
		}
	}
}
