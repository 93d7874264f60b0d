"""`google` (Cloud Translation v2) and `azure` (Translator v3), each a single POST.

Google's v2 client cannot be given another address or a timeout, and Azure's current client no
longer speaks v3, so these two use `requests`.
"""

import os
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import langcodes
import requests

from nmtlib.text.languages import base_language, is_traditional_chinese
from nmtlib.translators.services.service import Refusal, Service, ServiceOptions


class _Rest(Service):
    def __init__(self, src_lang: str, tgt_lang: str, **options: Any) -> None:
        super().__init__(src_lang, tgt_lang, ServiceOptions.read(options))

    @cached_property
    def _session(self) -> requests.Session:
        session = requests.Session()
        adapter = requests.adapters.HTTPAdapter(pool_maxsize=self.options.concurrency)
        for scheme in ("http://", "https://"):
            session.mount(scheme, adapter)
        return session

    def _post(self, url: str, **request: Any) -> Any:
        try:
            # A redirect would carry the key's header to another host.
            response = self._session.post(
                url, timeout=self.options.timeout, allow_redirects=False, **request
            )
        except requests.RequestException as error:
            raise Refusal(None, str(error), retry=True) from None
        if response.status_code != 200:
            status, message = response.status_code, " ".join(response.text.split())
            raise Refusal(status, message, self._is_passing(status, message), response.headers)
        return response.json()

    def _is_passing(self, status: int, message: str) -> bool:
        return status in (408, 429) or status >= 500


class Google(_Rest):
    name = "google"
    key_variable, endpoint_variable = "GOOGLE_TRANSLATE_API_KEY", "GOOGLE_TRANSLATE_ENDPOINT"
    max_texts = 128

    def _request(self, texts: list[str]) -> list[str | None]:
        source, target = (
            _code(lang, "zh-CN", "zh-TW", {"nb": "no"}) for lang in (self.src_lang, self.tgt_lang)
        )
        answer = self._post(
            f"{self.endpoint or 'https://translation.googleapis.com'}/language/translate/v2",
            headers={"X-Goog-Api-Key": self._key()},
            # The default format is HTML, which turns apostrophes into entities.
            json={"q": texts, "source": source, "target": target, "format": "text"},
        )
        return [each["translatedText"] for each in answer["data"]["translations"]]

    def _is_passing(self, status: int, message: str) -> bool:
        """403 is a bad key, the day's quota or the minute's; only the last is worth waiting for."""
        if re.search("daily ?limit|per day", message, re.IGNORECASE):
            return False
        per_minute = status == 403 and re.search("rate ?limit ?exceeded", message, re.IGNORECASE)
        return bool(per_minute) or super()._is_passing(status, message)


class Azure(_Rest):
    name = "azure"
    key_variable, endpoint_variable = "AZURE_TRANSLATOR_KEY", "AZURE_TRANSLATOR_ENDPOINT"
    max_texts = 1000  # 50,000 characters are allowed, but the free tier meters 33,300 a minute.

    def _request(self, texts: list[str]) -> list[str | None]:
        source, target = (
            _code(lang, "zh-Hans", "zh-Hant", {"no": "nb"})
            for lang in (self.src_lang, self.tgt_lang)
        )
        root = self.endpoint or "https://api.cognitive.microsofttranslator.com"
        if (
            urlsplit(root).netloc.endswith(".cognitiveservices.azure.com")
            and not urlsplit(root).path
        ):
            root += "/translator/text/v3.0"  # A resource's own address serves several APIs.
        region = os.environ.get("AZURE_TRANSLATOR_REGION", "").strip() or None
        answer = self._post(
            f"{root}/translate",
            params={"api-version": "3.0", "from": source, "to": target, "textType": "plain"},
            headers={
                "Ocp-Apim-Subscription-Key": self._key(),
                "Ocp-Apim-Subscription-Region": region,
            },
            json=[{"Text": text} for text in texts],
        )
        return [each["translations"][0]["text"] for each in answer]

    def _explain(self, refusal: Refusal) -> str:
        hint = "; a regional key also needs AZURE_TRANSLATOR_REGION" * (refusal.status == 401)
        return super()._explain(refusal) + hint


def _code(lang: str, simplified: str, traditional: str, renamed: dict[str, str]) -> str:
    """A service's code: Chinese by script, a region only where it offers one, a script as given."""
    base, tag = base_language(lang), langcodes.get(langcodes.standardize_tag(lang))
    if base == "zh":
        return traditional if is_traditional_chinese(lang) else simplified
    if str(tag) in ("fr-CA", "pt-PT"):
        return str(tag)
    return f"{base}-{tag.script}" if tag.script else renamed.get(base, base)
