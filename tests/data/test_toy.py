import re
from collections import Counter

import pytest

from nmtlib.data import lexicon
from nmtlib.data.datasets import SPLITS, locate
from nmtlib.data.toy import VERSION
from nmtlib.files import checksum
from nmtlib.text.reading import read_lines
from nmtlib.text.treebanks import read_treebank

NOUNS = {noun.german: noun for nouns in lexicon.NOUNS.values() for noun in nouns}


def lines(lang, split="train"):
    return read_lines(locate(f"toy:{split}.{lang}"))


@pytest.mark.parametrize(
    ("determiner", "noun", "plural", "forms"),
    [
        ("d", "Mann", False, "der alte Mann, den alten Mann, dem alten Mann, des alten Mannes"),
        ("d", "Frau", False, "die alte Frau, die alte Frau, der alten Frau, der alten Frau"),
        ("d", "Kind", True, "die alten Kinder, die alten Kinder, den alten Kindern"),
        ("ein", "Bauer", False, "ein alter Bauer, einen alten Bauern, einem alten Bauern"),
        ("ein", "Auto", False, "ein altes Auto, ein altes Auto, einem alten Auto"),
        ("ein", "Tante", False, "eine alte Tante, eine alte Tante, einer alten Tante"),
        ("mein", "Park", True, "meine alten Parks, meine alten Parks, meinen alten Parks"),
        ("dies", "Haus", False, "dieses alte Haus, dieses alte Haus, diesem alten Haus"),
        ("jed", "Lehrer", False, "jeder alte Lehrer, jeden alten Lehrer, jedem alten Lehrer"),
    ],
)
def test_declension_tables(determiner, noun, plural, forms):
    for case, form in zip(("nom", "acc", "dat", "gen"), forms.split(", "), strict=False):
        assert lexicon.decline(determiner, ["alt"], NOUNS[noun], plural, case) == form


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (r"(Today|Then) s?he has (worked|laughed|slept)\.", r"\w+ hat (er|sie) ge\w+\."),
        (r"(Now|Perhaps) (we|they) have arrived\.", r"\w+ sind (wir|sie) angekommen\."),
        (r"\w+ \w+ (calls|invites) \w+ \w+\.", r".* (ruft .* an|lädt .* ein)\."),
        (r".* that s?he (calls|invites) \w+ \w+\.", r".*, dass (er|sie) .* (anruft|einlädt)\."),
        (r".* (says|say) that (we|they) can .*", r".*, dass (wir|sie) .*en können\b.*"),
        (r"(If|While) \w+ \w+ we .*", r"(Wenn|Während) \w+ \w+, \w+ wir\b.*"),
        (r".* to (call|invite) .*", r".*, .* (anzurufen|einzuladen)\b.*"),
        (r".* (girl|child) who .*", r".* (Mädchen|Kind)(e?s)?, das .*"),
        (r".* (key|chair) that .*", r".* (Schlüssel|Stuhl), den .*"),
    ],
)
def test_german_word_order_and_agreement(english, german):
    pairs = zip(lines("en"), lines("de"), strict=True)
    translations = [de for en, de in pairs if re.fullmatch(english, en)]
    assert translations
    assert [de for de in translations if not re.fullmatch(german, de)] == []


@pytest.mark.parametrize("lang", ["en", "de"])
def test_no_sentence_occurs_twice(lang):
    everything = [line for split in SPLITS for line in lines(lang, split)]
    assert len(set(everything)) == len(everything) == 9000


def test_the_corpus_changes_only_with_its_version():
    assert (VERSION, checksum(locate("toy:test.en").parent)[:12]) == (1, "cc8002277abf")


def test_both_trees_describe_the_line_and_each_constituent_has_one_head():
    trees, parses = read_treebank(locate("toy:test.ptb")), read_treebank(locate("toy:test.conllu"))
    for line, tree, parse in zip(lines("en", "test"), trees, parses, strict=True):
        assert (parse.text, parse.words, parse.tags) == (line, tree.words, tree.tags)
        for node in tree.tree.walk():
            heads = parse.heads[node.start : node.end]
            assert sum(not node.start < head <= node.end for head in heads) == 1
        for word, relation in enumerate(parse.relations):
            if relation == "nsubj":
                assert parse.upos[parse.heads[word] - 1] == "VERB"


def test_balanced_probing_tasks_can_be_built():
    sentences = read_treebank(locate("toy:train.ptb"))
    tops = Counter(tuple(n.label for n in s.tree.children[0].children) for s in sentences)
    assert sum(count >= 300 for count in tops.values()) >= 11
    # Within one band of lengths, so that length need not give depth away.
    depths = Counter(s.tree.depth() for s in sentences if 9 <= len(s.words) <= 12)
    assert min(depths[depth] for depth in range(5, 13)) >= 40
