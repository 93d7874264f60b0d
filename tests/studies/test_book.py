import json
import re
import shutil

import pytest
from bs4 import BeautifulSoup

from nmtlib.cli import main
from nmtlib.files import write_json
from nmtlib.studies import book, bundled
from nmtlib.studies.study import load_study

TAG = "<script>alert(1)</script> costs $5 or $6"
STUDY = f"""\
title: {TAG}
description: {TAG.partition(" ")[0]} is **bold** {{{{ 6 * 7 }}}}
note: {TAG}
stages:
  shout: {{title: {TAG}}}
  later: {{notebook: shout}}
"""


def test_a_study_runs_in_a_real_kernel_and_becomes_a_book(lab, monkeypatch, capsys):
    kernel = lab / "jupyter/kernels/python3/kernel.json"  # A registered kernel must not be used.
    kernel.parent.mkdir(parents=True)
    kernel.write_text(json.dumps({"argv": ["false"], "display_name": "", "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(lab / "jupyter"))
    monkeypatch.setattr(bundled, "BOOK", shutil.copytree(bundled.BOOK, lab / "sources"))
    stored = bundled.BOOK / "results/test/train"
    stored.mkdir(parents=True)
    (stored / "findings.csv").write_text(f"finding,n\n{TAG},1\nleft out,2")
    more = "# More\n```{results} test/*/findings.csv finding\n:where: n < 2\n:folded: <i>\n```"
    (bundled.BOOK / "manual/more.md").write_text(more)
    names = [
        "valid_bleu",
        "test_bleu",
        "test_chrf",
        "updates",
        "train_seconds",
        "train_tokens_per_s",
    ]
    (stored / "metrics.json").write_text(json.dumps(dict.fromkeys(names, 12345.67)))
    (lab / "text.txt").write_text(TAG)
    (lab / "studies/s.yaml").write_text(STUDY)
    command = ["run", "studies/s.yaml", "--out", "my {out}", "--only", "shout"]
    site = lab / "my {out}/book"

    assert main(command) == 0
    said = capsys.readouterr().out
    assert "Finished in" in said and str(site / "index.html") in said
    pages = {str(p.relative_to(site)): p.read_text() for p in site.rglob("*.html")}
    assert {f"manual/{page.stem}.html" for page in bundled.BOOK.glob("manual/*.md")} <= set(pages)
    for name, html in pages.items():
        assert "<script>alert" not in html, name
        assert not re.search(r'<(script|link|img)[^>]*(src|href)="(https?:)?//', html), name
    chapter = BeautifulSoup(pages["chapters/shout.html"], "html.parser")
    assert chapter.select_one("article h1").text.startswith(TAG)
    assert chapter.select_one("table.dataframe td").text == TAG
    assert TAG in chapter.select_one(".admonition.note").text
    assert len(chapter.select(".math")) == 1
    script = chapter.select_one("script[src*=tex-svg]")["src"].partition("?")[0]
    assert (site / "chapters" / script).stat().st_size > 1_000_000
    results = BeautifulSoup(pages["results.html"] + pages["manual/more.html"], "html.parser")
    assert {TAG, "test/train", "12345.7"} <= {cell.text for cell in results.select("td")}
    assert "left out" not in results.text and results.select("summary")[-1].text == "<i>"
    assert "Not run yet" in pages["index.html"] and "<strong>bold</strong>" in pages["index.html"]
    assert "{{ 6 * 7 }}" in pages["index.html"] and "{{" not in pages["findings.html"]

    assert main(command) == 0
    assert "book: building" not in capsys.readouterr().out


def test_own_findings_never_mix_with_the_shipped_ones(lab):
    (lab / "studies/a.yaml").write_text(
        "stages: {shout: , later: {notebook: shout, sweep: {times: [2]}}}"
    )
    (lab / "studies/s.yaml").write_text("findings: own\ninclude: {one: a, two: a}")
    assert main(["run", "studies/s.yaml", "--out", "out", "--no-book", "--only", "one-shout"]) == 0
    for name in ("one/later-2/manifest.json", "one/labels.tsv", "other/stage/manifest.json"):
        write_json(lab / "results" / name, {})
    book._replace_results(lab / "results", load_study("studies/s.yaml"), lab / "out", ["one-shout"])
    kept = {path.relative_to(lab / "results").as_posix() for path in lab.glob("results/*/*")}
    assert kept == {"one/shout", "two/shout", "one/labels.tsv", "other/stage"}


def test_a_failing_cell_is_reported_with_its_cause(lab, capsys):
    (lab / "fail").touch()
    (lab / "studies/s.yaml").write_text("stages: {shout: }")
    assert main(["run", "studies/s.yaml", "--out", "out"]) == 1
    assert "stage 'shout' failed: OSError: the disk is on fire" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="holds an error"):
        book._chapter(lab / "out/shout/notebook.ipynb", None, "")


def test_a_book_folder_of_the_users_is_refused_before_any_work(lab, capsys):
    (lab / "book").mkdir()
    (lab / "book/index.html").write_text("mine")
    (lab / "studies/s.yaml").write_text("stages: {shout: }")
    assert main(["run", "studies/s.yaml", "--out", "."]) == 1
    assert "not made by a study" in capsys.readouterr().err
    assert not (lab / "shout").exists()


def test_a_new_build_removes_only_the_pages_of_the_last(tmp_path):
    for name in ("site/new.html", "book/old.html", "book/mine.pdf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    book._publish(tmp_path / "site", tmp_path / "book", "key", stale=["old.html"])
    assert {path.name for path in tmp_path.glob("book/[!.]*")} == {"new.html", "mine.pdf"}


def test_a_warning_fails_the_build(tmp_path):
    (tmp_path / "_config.yml").write_text("title: t")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index")
    (tmp_path / "index.md").write_text("# A\n[gone](gone.md)")
    with pytest.raises(RuntimeError, match="gone.md"):
        book._render(tmp_path, ["index"])
