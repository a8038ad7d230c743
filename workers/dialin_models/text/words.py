"""Splitting text of any language into words."""

import re
import unicodedata
from functools import cache

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED = (
    "\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Signs that carry meaning alone: !, ?, currencies, dingbats and emoji.
SIGNS = "!?$£€¥%\u2600-\u27bf\u2b50\U0001f300-\U0001faff"


def normal(text: str) -> str:
    """One spelling for what differs only in case, width, the kind of apostrophe or the coding of accents."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


@cache
def _spaced_word() -> str:
    # Python's \w leaves out combining marks, which are the vowels of Indic scripts, Arabic and Hebrew.
    marks = "".join(mark for mark in map(chr, range(0x300, 0x2000)) if unicodedata.category(mark)[0] == "M")
    letters = f"[^\\W_{UNSPACED}]"
    return f"{letters}+(?:[{marks}]+{letters}*)*"


@cache
def _word() -> re.Pattern[str]:
    return re.compile(f"{_spaced_word()}|[{UNSPACED}{SIGNS}]")


@cache
def stretch() -> re.Pattern[str]:
    """Matches what a dictionary may list whole: a word with its apostrophes, or a run without spaces."""
    return re.compile(f"{_spaced_word()}(?:['’]{_spaced_word()})*|[{UNSPACED}]+|[{SIGNS}]")


def words(text: str) -> list[str]:
    """In a script without spaces each character counts as a word, and n-grams then find the real ones."""
    return _word().findall(normal(text))
