"""Text whose accents are decomposed (NFD) gives the results of the same text in NFC."""

import unicodedata
from collections import Counter

import pytest
import sacrebleu

import nmtlib
from nmtlib.data.corpus import read_pairs
from nmtlib.studies.study import load_study
from nmtlib.testing.labels import read_labels
from nmtlib.text.reading import write_lines
from nmtlib.text.subwords import SentencePiece, WordBPE, learn_merges

LINES = [
    "Die Bären hören früh die Vögel.",
    "Tiếng Việt rất đẹp",
    "한국어 문장",
    "がっこう",
    "plain",
]


def apart(lines):
    return [unicodedata.normalize("NFD", line) for line in lines]


@pytest.mark.parametrize("line", LINES)
def test_a_decomposed_file_reads_as_the_composed_one(tmp_path, line):
    write_lines(tmp_path / "text", apart([line] * 10_000))
    assert nmtlib.read_lines(tmp_path / "text") == [line] * 10_000


def test_one_decomposed_column_is_enough(tmp_path):
    write_lines(tmp_path / "pairs.tsv", [f"Les élèves écoutent déjà.\t{apart(LINES)[0]}"])
    assert read_pairs(tmp_path / "pairs.tsv") == (["Les élèves écoutent déjà."], LINES[:1])


@pytest.mark.parametrize("metric", [nmtlib.bleu, nmtlib.chrf])
def test_either_side_of_a_score_may_be_decomposed(metric):
    output = [line.replace("die", "alle") for line in LINES]
    expected = metric(output, LINES, "de").score
    assert metric(apart(output), LINES, "de").score == expected
    assert metric(output, apart(LINES), "de").score == expected


def test_a_published_file_with_a_stray_accent_scores_as_in_sacrebleu(shared_data):
    path = shared_data / "ntrex/NTREX-128/newstest2019-ref.deu.txt"
    published = path.read_text("utf-8").removesuffix("\n").split("\n")
    output = [unicodedata.normalize("NFC", line) for line in published]
    expected = sacrebleu.corpus_bleu(output, [published]).score
    assert nmtlib.bleu(output, nmtlib.read_lines(path), "de").score == expected < 100


def test_a_translators_answers_are_composed(tmp_path):
    (tmp_path / "mine.py").write_text(f"def translate(texts): return {ascii(apart(LINES[:1]))}")
    system = nmtlib.load_translator(f"py:{tmp_path}/mine.py:translate", "en", "de")
    assert system.translate(["Bears"]) == system.ask_again(["Bears"]) == LINES[:1]


def test_a_reviewers_corrections_are_composed(tmp_path):
    rows = ["source,translation,verdict,correction", f"Bears,Beeren,,{LINES[0]}"]
    write_lines(tmp_path / "labels.csv", apart(rows))
    assert list(read_labels(tmp_path / "labels.csv")["correction"]) == LINES[:1]


def test_subwords_learned_on_decomposed_text_still_get_it():
    lines = apart(LINES[:1])
    pieces = SentencePiece.learn(lines * 3, 400, ["de"])
    assert pieces.encode(LINES[:1]) == pieces.processor.encode(lines)
    assert pieces.encode_words(["Bären"]) == pieces.processor.encode(apart(["Bären"]))
    words = Counter(lines[0].split() * 3)
    merges = learn_merges(words, 50)
    bpe = WordBPE(merges, WordBPE.vocabulary(merges, words), "tokenized", "de")
    assert bpe.decode(bpe.encode(LINES[:1])[0]) == lines[0]
    assert bpe.decode(bpe.encode_words(["Bären"])[0]) == apart(["Bären"])[0]


def test_a_file_name_in_a_study_keeps_its_spelling(tmp_path):
    name = apart(["Bären.txt"])[0]
    write_lines(tmp_path / "s.yaml", [f"stages: {{audit: {{parameters: {{source: {name}}}}}}}"])
    assert load_study(str(tmp_path / "s.yaml")).stages["audit"].values(tmp_path)["source"] == name
