"""`deepl`, through DeepL's own client, which also does the retrying."""

from functools import cached_property
from typing import Any

import deepl
import langcodes

from nmtlib.text.languages import base_language, is_traditional_chinese
from nmtlib.translators.services.service import Refusal, Service, ServiceOptions


class DeepL(Service):
    name = "deepl"
    key_variable, endpoint_variable = "DEEPL_AUTH_KEY", "DEEPL_SERVER_URL"
    max_texts = 50
    # DeepL's own splitting can break a phrase at any full stop, so it is off and ours is on.
    by_sentence = True

    def __init__(self, src_lang: str, tgt_lang: str, **options: Any) -> None:
        super().__init__(src_lang, tgt_lang, ServiceOptions.read(options))

    @cached_property
    def _client(self) -> deepl.Translator:
        """Without an address of ours, it picks the free or the paid one from the key."""
        url = self.endpoint and f"{self.endpoint.removesuffix('/v2')}/"
        return deepl.Translator(self._key(), server_url=url, send_platform_info=False)

    def _request(self, texts: list[str]) -> list[str | None]:
        # The client takes these two only as settings of its module.
        deepl.http_client.max_network_retries = self.options.retries
        deepl.http_client.min_connection_timeout = self.options.timeout
        try:
            results = self._client.translate_text(
                texts,
                source_lang=_source_code(self.src_lang),
                target_lang=_target_code(self.tgt_lang),
                split_sentences=deepl.SplitSentences.OFF,
            )
        except deepl.DeepLException as error:
            raise Refusal(error.http_status_code, str(error), retry=False) from None
        assert isinstance(results, list)
        return [result.text for result in results]


def _source_code(lang: str) -> str:
    base = base_language(lang)
    return "NB" if base == "no" else base.upper()


def _target_code(lang: str) -> str:
    """Some targets need a variety.

    >>> [_target_code(lang) for lang in ("de-AT", "en", "en-GB", "pt", "zh", "zh-TW")]
    ['DE', 'EN-US', 'EN-GB', 'PT-BR', 'ZH-HANS', 'ZH-HANT']
    """
    region = langcodes.get(lang).territory
    varieties = {
        "en": "EN-US" if region in (None, "US") else "EN-GB",
        "pt": "PT-BR" if region in (None, "BR") else "PT-PT",
        "es": "ES-419" if region == "419" else "ES",
        "zh": "ZH-HANT" if is_traditional_chinese(lang) else "ZH-HANS",
    }
    return varieties.get(base_language(lang), _source_code(lang))
