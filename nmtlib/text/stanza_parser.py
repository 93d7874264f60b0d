"""Dependency and constituency trees from Stanza."""

import re
from pathlib import Path
from typing import Any

import stanza
from stanza.resources import common

from nmtlib.data.downloads import download
from nmtlib.files import read_json
from nmtlib.hardware import pick_device
from nmtlib.progress import log
from nmtlib.text.languages import base_language, is_traditional_chinese
from nmtlib.text.parsing import CHOICES, Parser
from nmtlib.text.trees import Sentence, Tree, share_token

PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse")


class StanzaParser(Parser):
    """Runs the models in a folder of Stanza's layout. It never uses the network."""

    def __init__(
        self, folder: Path, lang: str, constituents: bool = True, device: str = "auto"
    ) -> None:
        index = read_json(folder / "resources.json")
        language, processors, models = _needed(index, lang, constituents)
        for kind, name in models:
            if not (path := folder / language / kind / f"{name}.pt").is_file():
                raise FileNotFoundError(f"The Stanza model {path} is missing")
        if constituents and "constituency" not in processors:
            log.info("Stanza has no constituency model for %s, so it gives dependencies", lang)
        self.pipeline = stanza.Pipeline(
            language,
            dir=str(folder),
            processors=processors,
            tokenize_no_ssplit=True,
            download_method=None,
            device=str(pick_device(device)),
            logging_level="ERROR",
        )
        self.versions = {"stanza": stanza.__version__} | {
            f"{language}/{kind}/{name}": index[language][kind][name].get("md5", "unknown")
            for kind, name in models
        }

    def _parse(self, lines: list[str]) -> list[Sentence]:
        # Each line is its own document. Within one, an empty line would still end a sentence.
        documents = self.pipeline.bulk_process([re.sub(r"\s", " ", line) for line in lines])
        return list(map(from_stanza, documents, lines))


def from_stanza(document: stanza.Document, text: str) -> Sentence:
    """The one sentence of a document that was made from `text`."""
    if len(document.sentences) != 1:
        raise ValueError(f"Stanza made {len(document.sentences)} sentences of {text[:60]!r}")
    parsed = document.sentences[0]
    spans = [  # The words of a multi-word token may lack offsets, so go by their token's.
        span
        for token in parsed.tokens
        for span in share_token(
            [word.text for word in token.words], (token.start_char, token.end_char), text
        )
    ]
    words, tree = parsed.words, None
    if parsed.constituency is not None:
        tree = _tree(parsed.constituency, 0)
        if tree.end != len(words):
            raise ValueError(f"Stanza's tree of {text[:60]!r} does not have a leaf for each word")
    has_heads = words[0].head is not None
    return Sentence(
        text,
        [word.text for word in words],
        spans,
        [word.xpos or "_" for word in words],
        [word.upos or "_" for word in words],
        [word.head for word in words] if has_heads else None,
        [word.deprel for word in words] if has_heads else None,
        tree,
    )


def _tree(node: Any, start: int) -> Tree:
    """Leaves count by position alone; their spelling may be an escape such as -LRB-."""
    if node.is_preterminal():
        return Tree(node.label, start, start + 1)
    children, end = [], start
    for child in node.children:
        children.append(_tree(child, end))
        end = children[-1].end
    return Tree(node.label, start, end, tuple(children))


def download_models(lang: str, constituents: bool = True) -> Path:
    """Fetch whichever of a language's default models Stanza's own folder lacks, and return it.

    These are the files of `stanza.download`, which sets no timeout and so can hang for ever.
    """
    folder, version = Path(common.DEFAULT_MODEL_DIR), common.DEFAULT_RESOURCES_VERSION
    try:
        if not (path := folder / "resources.json").exists():
            download(f"{common.DEFAULT_RESOURCES_URL}/resources_{version}.json", path, None)
        index = read_json(path)
        language, _, models = _needed(index, lang, constituents)
        pattern = common.expand_model_url(index, common.DEFAULT_MODEL_URL)
        for kind, name in models:
            file = f"{kind}/{name}.pt"
            if not (path := folder / language / file).exists():
                log.info("Downloading Stanza's %s/%s", language, file)
                url = pattern.format(resources_version=version, lang=language, filename=file)
                download(url, path, f"md5:{index[language][kind][name]['md5']}")
    except ConnectionError as error:
        raise ConnectionError(
            f"Stanza's models for {lang} are not on this machine. {error} "
            f"The choices of parser are {CHOICES}."
        ) from None
    return folder


def _needed(
    index: dict[str, Any], lang: str, constituents: bool
) -> tuple[str, str, list[tuple[str, str]]]:
    """Stanza's name for a language, the processors to run, and each model's kind and name."""
    language = base_language(lang)
    if language == "zh":
        language = "zh-hant" if is_traditional_chinese(lang) else "zh-hans"
    language = index.get(language, {}).get("alias", language)
    offered = index.get(language, {}).get("packages", {}).get("default", {})
    wanted = [*PROCESSORS, "constituency"] if constituents else PROCESSORS
    chosen = {kind: "default" for kind in wanted if kind in offered}
    if not {"depparse", "constituency"} & set(chosen):
        raise ValueError(f"Stanza has no parser for {lang}. The choices of parser are {CHOICES}.")
    listed = common.maintain_processor_list(index, language, None, chosen)
    models = common.flatten_processor_list(common.add_dependencies(index, language, listed))
    # Some choices, such as the lemmatiser "identity", are not files.
    files = [(kind, name) for kind, name in models if name in index[language].get(kind, {})]
    return language, ",".join(chosen), sorted(files)
