import gzip

import pytest

from nmtlib.data.corpus import read_pairs, read_sources
from nmtlib.text.reading import read_lines

PAIRS = (["A cat.", 'He said "no".'], ["Eine Katze.", "Er sagte nein."])
CLEAN = 'A cat.\tEine Katze.\nHe said "no".\tEr sagte nein.\n'


def write(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.mark.parametrize("name", ["text.txt", "text.gz"])
def test_only_a_line_feed_ends_a_line(tmp_path, name):
    text = "\ufeffone\r\ntwo\rstill two\n\nthree\u2028\u2029\x85\x0b\x0c\x1c.\nlast"
    expected = ["one", "two still two", "", "three\u2028\u2029\x85\x0b\x0c\x1c.", "last"]
    assert read_lines(write(tmp_path / name, text)) == expected


@pytest.mark.parametrize(
    "content, cause",
    [
        ("a\nbär\n".encode("cp1252"), "line 2, is not UTF-8"),
        ("a\nb\n".encode("utf-16"), "line 1, is not UTF-8"),
        (b"a\rb\r", "CR alone"),
        (b"a\nb\0c\n", "line 2, holds a NUL"),
    ],
)
def test_other_encodings_are_refused_by_name(tmp_path, content, cause):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_lines(tmp_path / "text")


def test_unequal_files_are_refused_with_both_names_and_counts(tmp_path):
    with pytest.raises(ValueError, match=r"a\.en has 3 lines, but .*a\.de has 2"):
        read_pairs(write(tmp_path / "a.en", "a\nb\nc\n"), write(tmp_path / "a.de", "a\nb\n"))


def test_empty_lines_keep_their_place_and_a_tab_stays_in_its_line(tmp_path):
    files = write(tmp_path / "a.en", "a\n\nc\td\n\n\n"), write(tmp_path / "a.de", "x\ny\nz")
    assert read_pairs(*files) == (["a", "", "c\td"], ["x", "y", "z"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\t\r\n\r\n",
        CLEAN.replace("\n", "\t\t\n"),
        "Source\tTARGET\n" + CLEAN,
        "My corpus\t\n\nEnglish\tGerman\n" + CLEAN,
        "My corpus\nen-US\tDE\n" + CLEAN,
        "eng_Latn\tdeu\n" + CLEAN,
        "English (US)\tDeutsch\n" + CLEAN,
        'id\tde\tsource\tnote\n1\tEine Katze.\tA cat.\t\n2\tEr sagte nein.\tHe said "no".\tok\n',
        'A cat.\tEine Katze.\n"He said ""no""."\tEr sagte nein.\n',
        '"A cat."\t"Eine Katze."\n"He said ""no""."\t"Er sagte nein."\n',
        'de\ten\nEine Katze.\tA cat.\nEr sagte nein.\tHe said "no".\n',
        'target\tsource\nEine Katze.\tA cat.\nEr sagte nein.\tHe said "no".\n',
    ],
)
def test_a_tsv_file_as_people_save_it(tmp_path, text):
    assert read_pairs(write(tmp_path / "a.tsv", text), languages=("en", "de")) == PAIRS


def test_speech_in_quotes_and_short_words_are_text(tmp_path):
    path = write(tmp_path / "a.tsv", 'no\tja\n"Go."\t"Geh."\n')
    assert read_pairs(path, languages=("en", "de")) == (["no", '"Go."'], ["ja", '"Geh."'])


@pytest.mark.parametrize("row, columns", [("a,b", 1), ("a\tb\tc", 3)])
def test_a_row_without_two_columns_is_refused(tmp_path, row, columns):
    with pytest.raises(ValueError, match=f"line 3, has {columns} tab-separated"):
        read_pairs(write(tmp_path / "a.tsv", CLEAN + row))


def test_a_header_orders_the_columns_of_any_language(tmp_path):
    path = write(tmp_path / "a.tsv", "Czech\tEnglish\nKočka.\tA cat.\n")
    assert read_pairs(path, languages=("en", "cs")) == (["A cat."], ["Kočka."])
    with pytest.raises(ValueError, match="'Czech' and 'English', but the languages are en and de"):
        read_pairs(path, languages=("en", "de"))


def test_a_header_with_two_targets_is_refused(tmp_path):
    path = write(tmp_path / "a.tsv", "source\treference\ttranslation\na\tb\tc\n")
    with pytest.raises(ValueError, match="one source and one target"):
        read_pairs(path)


def test_excel_quotes_cells_with_commas_but_speech_keeps_its_quotes(tmp_path):
    rows = '"Yes, go."\t"Ja, geh."\nA cat.\tEine Katze.\nI know he is.\t"Ich weiß, er ist es."\n'
    assert read_pairs(write(tmp_path / "a.tsv", rows))[1][::2] == [
        "Ja, geh.",
        "Ich weiß, er ist es.",
    ]
    assert read_pairs(write(tmp_path / "a.tsv", rows + "So, no.\tNein.\n"))[1][0] == '"Ja, geh."'


def test_two_columns_that_excel_saved_apart_lose_their_quotes(tmp_path):
    source = write(tmp_path / "a.txt", 'Go.\r\n"Yes, go."\r\n"Say ""no""."\r\n' * 1000)
    target = write(tmp_path / "b.txt", '"Geh."\r\n"Ja, geh."\r\nSag nein, bitte.\r\n' * 1000)
    sources = ["Go.", "Yes, go.", 'Say "no".'] * 1000
    assert read_pairs(source, target) == (sources, read_lines(target))  # The second has speech.
    assert read_sources(source) == sources


def test_the_sources_of_a_table_keep_their_line_numbers(tmp_path):
    text = "German\tEnglish\nEine Katze.\tA cat.\n\nEin Hund.\tA dog.\n"
    assert read_sources(write(tmp_path / "a.tsv", text), ("en", "de")) == [
        "",
        "A cat.",
        "",
        "A dog.",
    ]
    with pytest.raises(ValueError, match="is a spreadsheet"):
        read_sources(write(tmp_path / "a.csv", text.replace("\t", ";")))
