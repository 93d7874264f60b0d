"""What is typed in place of a letter when a finger slips."""

import unicodedata
from collections import Counter, defaultdict
from functools import cache

import regex

from nmtlib.text.languages import base_language, has_dotless_i, is_traditional_chinese, lower

# The three rows of letter keys. "_" is a key with no letter.
QWERTY = "qwertyuiop asdfghjkl zxcvbnm"
LAYOUTS = {
    "de": "qwertzuiopü asdfghjklöä yxcvbnm",
    "es": "qwertyuiop asdfghjklñ zxcvbnm",
    "fi": "qwertyuiopå asdfghjklöä zxcvbnm",
    "sv": "qwertyuiopå asdfghjklöä zxcvbnm",
    "fr": "azertyuiop qsdfghjklmù wxcvbn",
    "tr": "qwertyuıopğü asdfghjklşi zxcvbnmöç",
    "ru": "йцукенгшщзхъ фывапролджэ ячсмитьбю",
    "uk": "йцукенгшщзхї фівапролджє ячсмитьбю",
    "el": "_ςερτυθιοπ ασδφγηξκλ ζχψωβνμ",
    "ar": "ضصثقفغعهخحجد شسيبلاتنمكط ئءؤر_ىةوزظ",
    "he": "__קראטוןםפ שדגכעיחלךף זסבהנמצתץ",
}
CANDIDATES = 5  # The first page of a pinyin input method.
_HAN = regex.compile(r"\p{Han}")


@cache
def slips(letter: str, lang: str) -> tuple[str, ...]:
    """What may replace one letter, which comes with its combining marks.

    >>> slips("Z", "en"), slips("é", "fr")
    (('A', 'S', 'X'), ('z', 'r', 's', 'd'))
    """
    if _HAN.match(letter):
        return _homophones(letter[0], lang) if base_language(lang) == "zh" else ()
    small = lower(unicodedata.normalize("NFC", letter), lang)
    keys = _neighbours(QWERTY) | _neighbours(LAYOUTS.get(base_language(lang), QWERTY))
    near = keys.get(small) or keys.get(unicodedata.normalize("NFD", small)[0])
    if not near:
        return tuple(other + letter[1:] for other in _next_in_alphabet(letter[0]))
    if letter[0].isupper():
        near = ["İ" if key == "i" and has_dotless_i(lang) else key.upper() for key in near]
    return tuple(key for key in near if key != letter)


@cache
def _neighbours(layout: str) -> dict[str, list[str]]:
    """The keys that touch each key. Each row lies a little to the right of the one above."""
    places = {
        key: (row, column + row / 2)
        for row, keys in enumerate(layout.split())
        for column, key in enumerate(keys)
        if key != "_"
    }
    return {
        key: [k for k, (r, x) in places.items() if k != key and max(abs(r - row), abs(x - at)) <= 1]
        for key, (row, at) in places.items()
    }


def _next_in_alphabet(letter: str) -> list[str]:
    """The letters of the same script and case that Unicode lists within two places."""

    def sort_of(character: str) -> tuple[str, str]:
        return unicodedata.category(character), unicodedata.name(character, "").partition(" ")[0]

    others = (chr(ord(letter) + step) for step in (-2, -1, 1, 2))
    return [other for other in others if sort_of(other) == sort_of(letter)]


def _homophones(character: str, lang: str) -> tuple[str, ...]:
    """The commonest other characters with the same pinyin, tones aside."""
    from pypinyin import lazy_pinyin

    character_set = "big5" if is_traditional_chinese(lang) else "gb2312"
    alike = _by_sound(character_set).get(lazy_pinyin(character)[0], [])
    return tuple(other for other in alike if other != character)[:CANDIDATES]


@cache
def _by_sound(character_set: str) -> dict[str, list[str]]:
    """The characters of each syllable, by their frequency in jieba's dictionary."""
    import jieba
    from pypinyin import lazy_pinyin

    counts: Counter[str] = Counter()
    with jieba.get_dict_file() as dictionary:
        for entry in dictionary:
            word, times, _ = entry.decode().split()
            for character in word:
                counts[character] += int(times)
    sounds = defaultdict(list)
    for character, _ in counts.most_common():
        if _HAN.match(character) and character.encode(character_set, "ignore"):
            sounds[lazy_pinyin(character)[0]].append(character)
    return sounds
