import random
from collections import Counter

import pandas as pd
import pytest

import nmtlib
from nmtlib.testing.judging import TEXTS

GAMES = "we watch two movies and two basketball games"


def judged(phrase, container, lang="de", **options):
    pairs = pd.DataFrame([("a", "b a", phrase, container)], columns=TEXTS)
    return nmtlib.judge_pairs(pairs, "en", lang, "bow", **options).iloc[0]


@pytest.mark.parametrize(
    "phrase, container, lang, distance",
    [
        ("two interesting books", GAMES, "en", 2),
        (GAMES, "two interesting books", "en", 7),
        ("two two two", GAMES, "en", 1),
        ("一部基于坏血的电影", "福尔摩斯在电影的基础上坏血", "zh", 3),
        ("一部基于坏血的电影", "福尔摩斯在电影的基础上坏血", "zh-Hans", 3),
        ("“好 的”，了·", "好", "zh-CN", 0),
        ("Das Café, „Luna“.", "ins cafe\u0301 Luna das", "de", 0),
        ("l’eau", "L'eau", "fr", 0),
        ("", "Haus", "de", 0),
        ("altes Haus", "", "de", 2),
    ],
)
def test_distances(phrase, container, lang, distance):
    assert nmtlib.bow_distance(phrase, container, lang) == distance


def test_the_distance_is_a_multiset_difference():
    rng = random.Random(0)
    for _ in range(100):
        a, b = (rng.choices(["ab", "cd", "ef", "gh"], k=rng.randrange(8)) for _ in "ab")
        expected = (Counter(a) - Counter(b)).total()
        assert nmtlib.bow_distance(" ".join(a), ", ".join(b), "en") == expected


def test_a_pair_is_reported_only_over_the_threshold():
    texts = "一部基于坏血的电影", "福尔摩斯在电影的基础上坏血", "zh"
    assert [judged(*texts, threshold=d)["suspicious"] for d in range(6)] == [True] * 3 + [False] * 3


def test_judging_keeps_the_callers_rows_and_columns(issues):
    pairs = issues[[*TEXTS, "line"]].set_axis([7, 7, 2])
    found = nmtlib.judge_pairs(pairs, "en", "de", "bow")
    assert list(found) == [*pairs, "score", "suspicious"] and "score" not in pairs
    assert found["score"].tolist() == [3, 2, 2] and found.index.tolist() == [7, 7, 2]
    assert nmtlib.judge_pairs(pairs[:0], "en", "de", "bow").empty


def test_alternatives_excuse_words_only_where_their_partner_stands(tmp_path):
    path = tmp_path / "accepted.csv"
    path.write_text("Alternative;Expression\nWagen;Auto\nhohe Kosten;Preisanstieg\n", "utf-8-sig")
    assert judged("rotes Auto", "ein roter Wagen", alternatives=path)["score"] == 1
    assert judged("der Wagen", "der Auto", alternatives=path)["score"] == 0
    assert judged("rotes Auto", "ein rotes Rad", alternatives=path)["score"] == 1
    assert judged("hohe Kosten", "ein Preisanstieg", alternatives=path)["score"] == 0
    assert judged("hohe Berge", "ein Preisanstieg", alternatives=path)["score"] == 2
    assert judged("好电影", "好影片", "zh", alternatives=[("影片", "电影")])["score"] == 0


def test_latin_letters_are_skipped_only_on_request_and_never_for_latin_targets():
    assert judged("新 app", "旧", "zh")["suspicious"]
    assert not judged("新 app", "旧", "zh", skip_latin=True)["suspicious"]
    with pytest.raises(ValueError, match="another script"):
        judged("a", "b", "de", skip_latin=True)


def test_bad_pairs_are_refused_by_name(issues):
    with pytest.raises(ValueError, match="lack the columns: container_translation"):
        nmtlib.judge_pairs(issues.drop(columns="container_translation"), "en", "de")
    with pytest.raises(TypeError, match="phrase_translation in row 0"):
        nmtlib.judge_pairs(issues.assign(phrase_translation=float("nan")), "en", "de")
    with pytest.raises(ValueError, match="'bow' or 'semantic'"):
        nmtlib.judge_pairs(issues, "en", "de", "bag")
    with pytest.raises(ValueError, match="between 0 and 1"):
        nmtlib.judge_pairs(issues, "en", "de", "semantic", threshold=2)


def test_turkish_capitals_are_the_same_words():
    assert nmtlib.bow_distance("İki ırmak", "Orada iki ırmak var", "tr") == 0
    assert nmtlib.bow_distance("Işık hızı", "bu ışık hızı", "tr-TR") == 0
    assert nmtlib.bow_distance("Sık", "sik", "tr") == 1
    assert nmtlib.bow_distance("In İzmir", "we met in izmir", "en") == 0
