"""Services, programs and functions: systems that can change unannounced, or answer at random."""

import random
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property

from nmtlib.files import cache_dir, fingerprint
from nmtlib.progress import log
from nmtlib.text.reading import as_texts, composed
from nmtlib.text.translating import Translator, distinct_texts
from nmtlib.translators.store import Store

Keep = Callable[[dict[str, str]], None]

SMALLEST_SAMPLE, LARGEST_SAMPLE = 16, 256
FURTHER_CHANCES = 4  # For a noisy system to give a stored answer again.
TRUSTED_SECONDS = 60  # After a check, new answers may join the stored ones for this long.


class ExternalTranslator(Translator):
    """Records a system's answers, to tell later whether it is still the same system.

    With `cache`, the record also stands in for the system, once a sample of it has been confirmed.
    `system` names the record; without one, nothing is kept.
    """

    may_vary = True

    def __init__(self, src_lang: str, tgt_lang: str, system: object, cache: bool) -> None:
        super().__init__(src_lang, tgt_lang)
        self.system, self.cache = system, cache
        self._trusted = ("", 0.0)  # A generation, and until when.

    @abstractmethod
    def _ask(self, texts: list[str], batch_size: int | None, keep: Keep) -> None:
        """Ask the system itself, and hand each batch of answers to `keep` as it arrives."""

    def _in_pieces(
        self, texts: list[str], translate: Callable[[list[str]], list[str]]
    ) -> list[str]:
        """A system with a length limit divides its texts here."""
        return translate(texts)

    @cached_property
    def store(self) -> Store:
        name = fingerprint([self.system, self.src_lang, self.tgt_lang])
        return Store(cache_dir("translations") / f"{name}.sqlite")

    def deployment(self) -> str:
        """A name that changes when the system no longer gives a sample of its recorded answers."""
        self.store.refresh()
        self._confirm(self.store.sample(SMALLEST_SAMPLE if self.cache else LARGEST_SAMPLE), None)
        return self.store.name

    def ask_again(self, texts: Iterable[str]) -> list[str]:
        texts = as_texts(texts)
        distinct = distinct_texts(texts)
        answers = self._in_pieces(distinct, lambda pieces: list(self._fresh(pieces, None).values()))
        found = dict(zip(distinct, composed(answers), strict=True))
        return [found.get(text, "") for text in texts]

    def _translate(self, texts: list[str], batch_size: int | None) -> list[str]:
        answer = self._recall if self.cache else self._record
        return self._in_pieces(texts, lambda pieces: list(answer(pieces, batch_size).values()))

    def _fresh(self, texts: list[str], batch_size: int | None) -> dict[str, str]:
        answers: dict[str, str] = {}
        if texts:
            self._ask(texts, batch_size, answers.update)
        return {text: answers[text] for text in texts}

    def _record(self, texts: list[str], batch_size: int | None) -> dict[str, str]:
        answers = self._fresh(texts, batch_size)
        if self.system is not None:
            self.store.refresh()
            if any(answers[text] != old for text, old in self.store.get(texts).items()):
                self.store.set_aside()
            self.store.add(answers)
        return answers

    def _recall(self, texts: list[str], batch_size: int | None) -> dict[str, str]:
        self.store.refresh()
        sample = _sample(self.store.get(texts))
        generation, until = self._trusted
        if generation != self.store.name or time.monotonic() > until:
            sample = self.store.sample(max(0, SMALLEST_SAMPLE - len(sample))) | sample
            self._confirm(sample, batch_size)
        elif sample:
            self._confirm(sample, batch_size)
        known = self.store.get(texts)
        if missing := [text for text in texts if text not in known]:

            def keep(answers: dict[str, str]) -> None:
                self.store.add(answers)
                known.update(answers)

            self._ask(missing, batch_size, keep)
        return {text: known[text] for text in texts}

    def _confirm(self, stored: dict[str, str], batch_size: int | None) -> None:
        """Set the record aside unless the system, as it is now, gives each of these answers."""
        first = self._fresh(list(stored), batch_size)
        doubtful = [text for text in stored if first[text] != stored[text]]
        for _ in range(FURTHER_CHANCES):
            latest = self._fresh(doubtful, batch_size)
            doubtful = [text for text in doubtful if latest[text] != stored[text]]
            if len(doubtful) > 3 and latest.items() <= first.items():
                break  # It is steady, so asking further would only cost more.
        if doubtful:
            log.warning(
                "The translator no longer gives %d of %d recorded answers, so its earlier "
                "translations are set aside in %s",
                len(doubtful),
                len(stored),
                self.store.path,
            )
            self.store.set_aside()
            self.store.add(first)
        self._trusted = (self.store.name, time.monotonic() + TRUSTED_SECONDS)


def _sample(stored: dict[str, str]) -> dict[str, str]:
    """A twentieth: the oldest, the longest (which show most changes), and others anew each time."""
    size = min(max(len(stored) // 20, SMALLEST_SAMPLE), LARGEST_SAMPLE)
    texts = list(stored)
    shuffled = random.Random().sample(texts, min(size, len(texts)))
    chosen = dict.fromkeys([*texts[:2], *sorted(texts, key=len)[-4:], *shuffled])
    return {text: stored[text] for text in list(chosen)[:size]}
