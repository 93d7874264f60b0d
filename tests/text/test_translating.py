import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmtlib.text.sentences import split_sentences
from nmtlib.text.translating import Translator, translate_in_pieces


class Scripted(Translator):
    def __init__(self, function):
        super().__init__("en", "de")
        self.function = function

    def _translate(self, texts, batch_size):
        return self.function(texts)


def test_each_distinct_text_is_translated_once_and_blanks_never():
    numbering = Scripted(lambda texts: [f"{text}{n}" for n, text in enumerate(texts)])
    assert numbering.translate(iter(["b", " ", "a", "b", ""])) == ["b0", "", "a1", "b0", ""]
    assert Scripted(None).translate([]) == []


@pytest.mark.parametrize(
    ("texts", "batch_size", "result", "said"),
    [
        ("ab", None, [], "not one string"),
        (["a", float("nan")], None, [], r"texts\[1\]"),
        (["a"], 0, ["x"], "batch_size"),
        (["a", "b"], None, ["x"], "1 results for 2 texts"),
        (["a", "b"], None, "xy", "not one string"),
        (["a"], None, [None], "must be a string"),
    ],
)
def test_bad_input_and_bad_results_are_refused(texts, batch_size, result, said):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=said):
        Scripted(lambda texts: result).translate(texts, batch_size)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("aB .,!深。\n", max_size=60)), st.integers(1, 20), st.booleans())
def test_pieces_fit_and_lose_nothing(texts, limit, by_sentence):
    def copy(pieces):
        assert all(0 < len(piece) <= limit for piece in pieces)
        return pieces

    found = translate_in_pieces(texts, copy, lambda t: map(len, t), limit, "en", "de", by_sentence)
    assert ["".join(text.split()) for text in found] == ["".join(text.split()) for text in texts]


@pytest.mark.parametrize(
    ("lang", "sentences"),
    [
        ("en", ["It cost 3.50 at St. Paul's, e.g. on Jan. 5.", "Really?", "(Yes.)", "Go!"]),
        ("de", ["Er kam am 3. Mai, z. B. mit Dr. Weber.", "„Warum?“", "Darum."]),
        ("zh", ["他来了。", "“真的吗？”", "是的"]),
    ],
)
def test_sentences(lang, sentences):
    assert split_sentences(("" if lang == "zh" else " ").join(sentences), lang) == sentences


@pytest.mark.parametrize(
    ("lang", "first", "second"),
    [
        ("tr", "Dedem 2. Dünya Savaşı'nda öldü.", "Sultan II. Mehmet geldi."),
        ("de-AT", "Zum 100. Geburtstag kam er erst 1990.", "Dann ging er."),
        ("en", "She turned 20.", "Then she left."),
    ],
)
def test_an_ordinals_stop_ends_no_sentence(lang, first, second):
    assert split_sentences(f"{first} {second}", lang) == [first, second]
