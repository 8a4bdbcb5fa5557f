"""Writes FOLDER/terms.json: words, and the terms that pylance makes of them.

    terms.py FOLDER

The words are drawn from the syllables in the stemmers' source, so that they reach every rule.
"""

import json
import random
import re
import sys
from pathlib import Path
from typing import Any

import lance

PACKAGE = Path(__file__).parent.parent
SOURCES = {
    "english.go": ["English"],
    "french.go": ["French"],
    "germanic.go": ["Danish", "German", "Norwegian", "Swedish"],
    "romance.go": ["Italian", "Portuguese", "Spanish"],
    "russian.go": ["Russian"],
}
WORDS_PER_LANGUAGE = 20_000
# The blocks up to the CJK symbols, and the compatibility forms.
CHARACTERS = [*range(0x21, 0x870), *range(0x900, 0xC00), *range(0x1D00, 0x2C00), *range(0x3000, 0x3400)]
CHARACTERS += range(0xFB00, 0xFFF0)
NEWER_THAN_GO = {*range(0x363, 0x370), *range(0x1DD3, 0x1DE7), *range(0x209D, 0x20A0)}


def case(words: list[str], **settings: Any) -> dict[str, Any]:
    """One call analyses all the words, parted by a token that no filter changes."""
    tokens = lance.tokenize(" 000 ".join(words), max_token_length=None, **settings)
    terms: list[list[str]] = [[]]
    for token in tokens:
        if token.text == "000":
            terms.append([])
        else:
            terms[-1].append(token.text)
    return {"settings": settings, "words": words, "terms": ["|".join(some) for some in terms]}


def main(folder: Path) -> None:
    draw = random.Random(1)
    stop_words = (PACKAGE / "stopwords.txt").read_text().split()
    cases = []
    for source, languages in SOURCES.items():
        quoted = " ".join(re.findall(r'["`]([^"`]*)["`]', (PACKAGE.parent / "stem" / source).read_text()))
        syllables = quoted.replace("a~", "ã").replace("o~", "õ").lower().split()
        syllables += sorted(set("".join(syllables))) * 5
        for language in languages:
            words = ["".join(draw.choices(syllables, k=draw.randint(1, 4))) for _ in range(WORDS_PER_LANGUAGE)]
            cases.append(case(words, base_tokenizer="whitespace", language=language, ascii_folding=False))
            cases.append(case(stop_words, base_tokenizer="whitespace", language=language, stem=False))
    letters = [f"x{chr(code)}x" for code in CHARACTERS if code not in NEWER_THAN_GO]
    cases += [case(letters, stem=False), case(letters, base_tokenizer="whitespace", stem=False, lower_case=False)]
    (folder / "terms.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
