"""What an audit asks its systems: the test set, its noisy forms, and what that would cost."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from nmtlib.attacks.grid import scorable
from nmtlib.data.corpus import has_columns, iter_pairs, read_column
from nmtlib.perturbations.noise import perturb_lines
from nmtlib.progress import log
from nmtlib.text.translating import Translator, distinct_texts
from nmtlib.translators.specs import SERVICES, parse_spec

CLEAN = "clean"


def read_test_set(
    source: Path, reference: Path | None, languages: tuple[str, str], max_lines: int | None = None
) -> pd.DataFrame:
    """The columns `line` and `source`, and `reference` if there is a second file or column."""
    lines = [(n, text) for n, text in enumerate(read_column(source), 1) if text.strip()]
    is_table = has_columns(text for _, text in lines)
    if is_table and reference:
        raise ValueError(f"{source} has tab-separated columns, so it needs no reference file")
    is_table |= source.suffix.lower() == ".tsv" and not reference
    if is_table or reference:  # Read to the end, where unequal lengths show.
        corpus = scorable(iter_pairs(source, reference, languages))
    else:
        corpus = pd.DataFrame(lines, columns=["line", "source"])
    if corpus.empty:
        raise ValueError(f"{source} has no sentence{' with a reference' if lines else ''}")
    if reference and has_columns(corpus["reference"]):
        raise ValueError(f"{reference} has tab-separated columns; give one reference a line")
    return corpus.assign(source=corpus["source"].str.strip()).iloc[:max_lines]


def as_condition(
    corpus: pd.DataFrame, perturbation: str, p: float, texts: Iterable[str]
) -> pd.DataFrame:
    """The rows of one condition: `corpus` with the texts that are sent in place of its sources."""
    rows = corpus.assign(perturbation=perturbation, p=p, perturbed=list(texts))
    return rows[["perturbation", "p", *corpus, "perturbed"]]


def noisy_grid(
    corpus: pd.DataFrame, lang: str, kinds: Sequence[str], probabilities: Sequence[float], seed: int
) -> pd.DataFrame:
    """`corpus` once clean, and once for each perturbation and p."""
    parts = [as_condition(corpus, CLEAN, 0.0, corpus["source"])]
    for kind, p in product(kinds, probabilities):
        texts = perturb_lines(corpus["source"], lang, kind, p, seed)
        parts.append(as_condition(corpus, kind, p, texts))
    return pd.concat(parts, ignore_index=True)


def count_costs(parts: Mapping[str, Iterable[str]], searched: Sequence[str]) -> pd.DataFrame:
    """The new texts and characters of each part. `searched` stands for the search's queries."""
    seen: set[str] = set()
    volumes: dict[str, Sequence[str]] = {}
    for part, texts in parts.items():
        volumes[part] = [text for text in distinct_texts(texts) if text not in seen]
        seen.update(volumes[part])
    volumes["worst swaps, at most"] = searched
    rows = [(part, len(texts), sum(map(len, texts))) for part, texts in volumes.items()]
    return pd.DataFrame(rows, columns=["part", "texts", "characters"])


def check_costs(costs: pd.DataFrame, systems: Mapping[str, str], limit: int) -> None:
    """Say what each service is about to be sent, and refuse if that is over `limit`."""
    characters = int(costs["characters"].sum())
    for name, spec in systems.items():
        if parse_spec(spec).kind not in SERVICES:
            continue
        if characters > limit:
            raise ValueError(
                f"{name} would be sent about {characters:,} characters, and max_characters is "
                f"{limit:,}. Raise it, or lower max_lines, perturbations or search_lines"
            )
        log.info("%s will be sent about %s characters", name, f"{characters:,}")


class Remembering(Translator):
    """Asks `system` for each distinct text once, however many parts of the audit need it."""

    def __init__(self, system: Translator) -> None:
        super().__init__(system.src_lang, system.tgt_lang)
        self.system, self.may_vary = system, system.may_vary
        self.known: dict[str, str] = {}

    def _translate(self, texts: list[str], batch_size: int | None) -> list[str]:
        new = [text for text in texts if text not in self.known]
        self.known.update(zip(new, self.system.translate(new, batch_size), strict=True))
        return [self.known[text] for text in texts]

    def ask_again(self, texts: Iterable[str]) -> list[str]:
        return self.system.ask_again(texts)

    def answer(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with the translations of their perturbed and their clean sources."""
        return rows.assign(
            translation=self.translate(rows["perturbed"]),
            clean_translation=self.translate(rows["source"]),
        )

    def health(self) -> dict[str, int]:
        """What can spoil a score unnoticed."""
        answers = self.known.values()
        return {
            "texts": len(answers),
            "distinct_translations": len(set(answers)),
            "empty": sum(not answer.strip() for answer in answers),
            "unfinished": len(self.system.unfinished),
        }
