"""What all services share: packing, a bounded number of requests at once, retries and keys."""

import os
import random
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat

from nmtlib.options import Options
from nmtlib.progress import Progress, log
from nmtlib.text.translating import translate_in_pieces
from nmtlib.translators.external import ExternalTranslator, Keep

FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0  # Seconds. Eight retries outlast a per-minute quota.
LONGEST_RETRY_AFTER = 600.0
RETRIES_WITHOUT_ANSWER = 3  # A wrong address should not take minutes to show.


class ServiceError(RuntimeError):
    """A service refused or failed. What it had translated by then is cached."""


class Refusal(Exception):
    """One request's failure. `status` is None if no answer came."""

    def __init__(
        self, status: int | None, message: str, retry: bool, headers: Mapping[str, str] = {}
    ) -> None:
        self.status, self.message, self.retry = status, message, retry
        try:
            self.retry_after = float(headers.get("Retry-After", 0))
        except ValueError:  # A date; the growing waits serve instead.
            self.retry_after = 0.0


class ServiceOptions(Options):
    cache: bool = True
    concurrency: Annotated[int, Field(ge=1, le=64)] = 8
    retries: NonNegativeInt = 8
    timeout: PositiveFloat = 30
    max_characters: NonNegativeInt | None = None


class Service(ExternalTranslator):
    """A subclass names its variables and limits, and sends one request in `_request`."""

    name: str
    key_variable: str
    endpoint_variable: str
    max_texts: int  # In one request.
    max_size = 5000  # In UTF-16 units; even escaped for JSON, that is 30 kB at most.
    by_sentence = False
    key_is_optional = False

    def __init__(
        self, src_lang: str, tgt_lang: str, options: ServiceOptions, variant: Any = None
    ) -> None:
        self.options, self.characters_sent = options, 0
        self.endpoint = os.environ.get(self.endpoint_variable, "").strip().rstrip("/") or None
        if self.endpoint is not None:
            url = urlsplit(self.endpoint)
            if url.scheme not in ("http", "https") or not url.hostname or url.query or url.username:
                raise ValueError(
                    f"{self.endpoint_variable} must be an http(s) address, with no key or query"
                )
        self._key()
        super().__init__(src_lang, tgt_lang, [self.name, self.endpoint, variant], options.cache)

    @abstractmethod
    def _request(self, texts: list[str]) -> list[str | None]:
        """Translations of one batch, None for one that came incomplete; or raise Refusal."""

    def _key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        if not key and not (self.key_is_optional and self.endpoint):
            raise ValueError(f"{self.name} needs a key in the environment, as {self.key_variable}")
        if not all("!" <= character <= "~" for character in key):
            raise ValueError(f"{self.key_variable} holds a space or a character that no key has")
        return key

    def _in_pieces(
        self, texts: list[str], translate: Callable[[list[str]], list[str]]
    ) -> list[str]:
        languages = (self.src_lang, self.tgt_lang)
        return translate_in_pieces(
            texts, translate, lambda t: map(_size, t), self.max_size, *languages, self.by_sentence
        )

    def _ask(self, texts: list[str], batch_size: int | None, keep: Keep) -> None:
        batches = list(
            pack(texts, min(batch_size or self.max_texts, self.max_texts), self.max_size)
        )
        self._announce(texts, len(batches))
        stop = threading.Event()
        done: list[list[str]] = []
        incomplete: list[str] = []

        def work(batch: list[str]) -> int:
            try:
                if (answers := self._insist(batch, stop, done)) is not None:
                    pairs = list(zip(batch, answers, strict=True))
                    keep({text: answer for text, answer in pairs if answer is not None})
                    incomplete.extend(text for text, answer in pairs if answer is None)
                    done.append(batch)
            except BaseException:
                stop.set()
                raise
            return len(batch)

        # On a failure or an interrupt, requests under way are paid for: they finish and are kept.
        with (
            Progress(f"Asking {self.name}", len(texts)) as progress,
            ThreadPoolExecutor(self.options.concurrency) as pool,
        ):
            try:
                for future in as_completed([pool.submit(work, batch) for batch in batches]):
                    progress.advance(future.result())
            finally:
                stop.set()
        if incomplete:
            raise ServiceError(
                f"{self.name} cut short, filtered or refused {len(incomplete)} of {len(texts)} "
                f"translations, such as that of {incomplete[0][:200]!r}; shorten or remove those "
                "texts, or give their translations as corrections"
            )

    def _announce(self, texts: list[str], requests: int) -> None:
        characters, budget = sum(map(len, texts)), self.options.max_characters
        if budget is not None and self.characters_sent + characters > budget:
            raise ServiceError(
                f"{characters:,} more characters for {self.name}, after {self.characters_sent:,}, "
                f"would pass max_characters={budget}; they were not sent"
            )
        self.characters_sent += characters
        # A warning, so that it shows wherever logging is not set up: this costs money.
        log.warning(
            "Sending %s characters to %s in %d requests", f"{characters:,}", self.name, requests
        )

    def _insist(
        self, batch: list[str], stop: threading.Event, done: list[list[str]]
    ) -> list[str | None] | None:
        """Send a batch until it is answered; None if told to stop first."""
        failures, wait, seen = 0, FIRST_WAIT, len(done)
        while not stop.is_set():
            try:
                answers = self._request(batch)
            except Refusal as error:
                refusal = error
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                refusal = Refusal(200, f"an answer of the wrong form ({error!r})", retry=False)
            else:
                if len(answers) == len(batch) and all(isinstance(a, str | None) for a in answers):
                    return answers
                refusal = Refusal(200, f"{len(answers)} results for {len(batch)} texts", False)
            # While other requests get through, this one is only waiting its turn under a quota.
            failures, seen = (1 if len(done) > seen else failures + 1), len(done)
            retries = self.options.retries
            if refusal.status is None:
                retries = min(retries, RETRIES_WITHOUT_ANSWER)
            if not refusal.retry or failures > retries or refusal.retry_after > LONGEST_RETRY_AFTER:
                # Raised out here so as not to chain the client's exception, which holds the key.
                raise ServiceError(self._explain(refusal))
            stop.wait(max(refusal.retry_after, wait * random.Random().uniform(1, 1.25)))
            wait = min(2 * wait, LONGEST_WAIT)
        return None

    def _explain(self, refusal: Refusal) -> str:
        if refusal.status == 401:  # Some servers quote part of the key here.
            return f"{self.name} did not accept the key in {self.key_variable} (HTTP 401)"
        key = self._key()
        message = (refusal.message.replace(key, "[key]") if key else refusal.message)[:500]
        if refusal.status is None:
            return f"{self.name} did not answer: {message}"
        later = f" (retry after {refusal.retry_after:g} s)" if refusal.retry_after else ""
        return f"{self.name} answered HTTP {refusal.status}{later}: {message}"


def pack(texts: list[str], max_texts: int, max_size: int) -> Iterator[list[str]]:
    """Runs of texts within both limits.

    >>> list(pack(["a", "b", "c", "dd", "eee"], max_texts=2, max_size=3))
    [['a', 'b'], ['c', 'dd'], ['eee']]
    """
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and (len(batch) == max_texts or size + _size(text) > max_size):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += _size(text)
    if batch:
        yield batch


def _size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
