"""Matching the user's language tag with the codes of a model or a service."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import langcodes
from langcodes.data_dicts import MACROLANGUAGES
from langcodes.registry_parser import parse_registry

from nmtlib.text.languages import base_language

# On langcodes' scale another region is up to 5 away, and a neighbouring language 8 or more.
_SAME_LANGUAGE = 7


def closest_code(lang: str, codes: Iterable[str]) -> str | None:
    """The code that means `lang`, however it is spelled and bracketed; None if there is none.

    >>> codes = [">>cmn_Hans<<", "zho_Hant", "en_XX"]
    >>> [closest_code(lang, codes) for lang in ("zh", "zh-TW", "fi")]
    ['>>cmn_Hans<<', 'zho_Hant', None]
    """
    wanted = langcodes.standardize_tag(lang, macro=True)
    distances = {}
    for code in codes:
        tag = code.strip("<>_2").removesuffix("_Hang")  # NLLB's name for ordinary Korean script.
        if langcodes.tag_is_valid(tag):
            offered = langcodes.standardize_tag(tag, macro=True)
            distances[code] = (langcodes.tag_distance(wanted, offered), len(code), code)
    distance, _, best = min(distances.values(), default=(_SAME_LANGUAGE + 1, 0, ""))
    return best if distance <= _SAME_LANGUAGE else None


def is_one_language(code: str) -> bool:
    """False for a family ("roa"), "mul", and what is no language code at all ("ROMANCE")."""
    if not langcodes.tag_is_valid(code):
        return False
    record = _registry().get(langcodes.get(code).language or "")
    return record is not None and record.get("Scope") not in ("collection", "special")


def with_macrolanguage(lang: str) -> list[str]:
    """The bare language, and the wider one that it belongs to, if any.

    >>> with_macrolanguage("yue-HK"), with_macrolanguage("de")
    (['yue', 'zh'], ['de'])
    """
    base = base_language(lang)
    return [base, *filter(None, [MACROLANGUAGES.get(base)])]


def english_name(lang: str) -> str:
    """
    >>> english_name("zh_tw")
    'Chinese (zh-TW)'
    """
    name = _registry().get(base_language(lang), {}).get("Description", ["the language"])[0]
    return f"{name} ({langcodes.standardize_tag(lang)})"


@cache
def _registry() -> dict[str, dict[str, Any]]:
    return {row["Subtag"]: row for row in parse_registry() if row.get("Type") == "language"}
