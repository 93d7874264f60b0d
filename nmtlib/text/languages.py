"""Language codes, and what they say about a script."""

from functools import cache

import langcodes


def base_language(lang: str) -> str:
    """The bare language of a tag as people write it.

    >>> [base_language(tag) for tag in ("DE", "deu", "zh-CN", "zh_Hans")]
    ['de', 'de', 'zh', 'zh']
    """
    language = langcodes.get(lang).language if langcodes.tag_is_valid(lang) else None
    if language is None:
        raise ValueError(f"{lang!r} is not a language code such as 'en', 'de' or 'zh-CN'")
    return language


def is_traditional_chinese(lang: str) -> bool:
    return base_language(lang) == "zh" and langcodes.get(lang).maximize().script == "Hant"


@cache
def has_dotless_i(lang: str) -> bool:
    return base_language(lang) in ("tr", "az")


def lower(text: str, lang: str) -> str:
    """`str.lower`, but right for the two Turkish i's.

    >>> lower("ISPARTA İzmir", "tr"), lower("I left İzmir", "en")
    ('ısparta izmir', 'i left izmir')
    """
    return (text.replace("I", "ı") if has_dotless_i(lang) else text).replace("İ", "i").lower()
