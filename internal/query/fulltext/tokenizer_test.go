package fulltext

import (
	"context"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

func queryTerms(text string) (terms []string) {
	splitQuery(context.Background(), text, func(term []byte, _ int) { terms = append(terms, string(term)) })
	return terms
}

func TestQueryTerms(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "",
		" ?! — ":                    "",
		"The QUICK brown_fox, 42x!": "the quick brown fox 42x",
		"Café CAFE\u0301 naïve":     "cafe cafe naive",
		"Straße STRASSE":            "strasse strasse",
		"İstanbul ıspanak Łódź Ærø": "istanbul ispanak lodz aero",
		"ΟΔΌΣ οδός":                 "οδοσ οδοσ",
		"ЁЛКА мой мои":              "елка мой мои",
		"ﬁsh Ｆｕｌｌ１２":                "fish full12",
		"Lance™ don’t":              "lance don t",
		"co\u00adop a\u200bb":       "coop a b",
		"שָׁלוֹם كِتَـاب":           "שלום كتاب",
		"हिन्दी भाषा":               "हिन्दी भाषा",
		"猫":                         "猫",
		"東京タワー":                     "東京 京タ タワ ワー",
		"ｶﾞｲﾄﾞ":                     "ガイ イド",
		"iPhone手机，很好":               "iphone 手机 很好",
		"학교에 간다":                    "학교 교에 간다",
		"ที่นี่ดี":                  "ที่นี่ นี่ดี",
		"go🎉🎉 ❤️":                   "go 🎉 🎉 ❤",
		"bad\xffbytes\xe4":          "bad bytes",
	} {
		for _, spelling := range []string{text, norm.NFD.String(text)} {
			if got := strings.Join(queryTerms(spelling), " "); got != want {
				t.Errorf("%+q: got %q, want %q", spelling, got, want)
			}
		}
	}
}

func documentTerms(text string, wanted []string) (terms []string, length int) {
	t := tokenizer{wanted: new(sieve), emit: func(term []byte, _ int) { terms = append(terms, string(term)) }}
	for _, term := range wanted {
		t.wanted.add(term)
		t.longest = max(t.longest, len(term))
	}
	length, _ = t.Split(context.Background(), text, 0)
	return terms, length
}

func TestDocumentsAlsoHoldSingleCharacters(t *testing.T) {
	want := []string{"a", "黑", "猫", "黑猫"}
	if got, length := documentTerms("A 黑猫", want); !slices.Equal(got, want) || length != 3 {
		t.Errorf("got %q of length %d", got, length)
	}
}

func FuzzTextMatchesItself(f *testing.F) {
	f.Add("Größe 東京 ｶﾞ \u0301x ﷺ ½ \xff" + strings.Repeat("long", 40))
	f.Fuzz(func(t *testing.T, text string) {
		wanted := queryTerms(text)
		got, _ := documentTerms(text, wanted)
		for _, term := range wanted {
			if !slices.Contains(got, term) {
				t.Fatalf("%+q does not hold its own term %+q", text, term)
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for name, sentence := range map[string]string{
		"english": "A small brown dog runs across the wet sand, chasing gulls at sunset. ",
		"russian": "Маленькая собака бежит по мокрому песку за чайками на закате. ",
		"chinese": "一只棕色的小狗在日落时分跑过湿沙滩，追逐海鸥。",
	} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(sentence, 100)
			t := tokenizer{wanted: new(sieve), longest: 3, emit: func([]byte, int) {}}
			t.wanted.add("dog")
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				t.Split(b.Context(), text, 0)
			}
		})
	}
}
