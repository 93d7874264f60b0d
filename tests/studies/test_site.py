"""The book of `make book`, as a browser without a network shows it."""

import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlparse
from urllib.request import url2pathname

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

from nmtlib.cli import main
from nmtlib.studies.checking import notebook_names, parameter_class

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
PHONE = {"width": 375, "height": 700}
INSPECT = """async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    const all = (selector) => [...document.querySelectorAll(selector)];
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, .math, .cell").forEach((each) => each.remove());
    const unset = all(".math").filter((each) => !each.querySelector("mjx-container svg"));
    return {
        links: all("a[href]").map((link) => link.href),
        ids: all("[id]").map((each) => each.id),
        equations: all(".math").length,
        faults: [
            ...all("img").filter((each) => !each.naturalWidth).map((each) => `image ${each.src}`),
            ...[...unset, ...all("[data-mml-node=merror], mjx-container [fill=red]")].map(
                (each) => `equation ${each.textContent}`),
            ...all(".output.traceback, .output.stderr, .problematic").map(
                (each) => `error ${each.textContent}`),
            ...(prose.textContent.match(/\\{[{%]|\\{\\.\\w+|\\bnan\\b|\\|--/g) ?? []).map(
                (text) => `unrendered ${text}`),
            ...(document.documentElement.scrollWidth > innerWidth ? ["wider than a phone"] : []),
        ],
    };
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH, or $CHROMIUM")


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser.new_context(offline=True, viewport=PHONE).new_page()
        browser.close()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    assert main(["run", "findings", "--out", str(out)]) == 0
    return out / "book"


def local_file(url):
    return Path(url2pathname(urlparse(url).path) if url.startswith("file:") else url)


def inspect(tab, pages):
    """The faults of `pages`, and how many equations they have."""
    faults, seen = [], {}

    def check(request):
        if not request.url.startswith("data:") and not local_file(request.url).is_file():
            faults.append(f"{tab.url}: request {request.url}")

    listeners = {
        "request": check,
        "pageerror": lambda error: faults.append(f"{tab.url}: script {error}"),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    for page in pages:
        tab.goto(page.as_uri())
        seen[page] = tab.evaluate(INSPECT)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    for page, found in seen.items():
        faults += [f"{page}: {fault}" for fault in found["faults"]]
        for link in {link for link in found["links"] if link.startswith("file:")}:
            path, anchor = local_file(link), unquote(urldefrag(link).fragment)
            lacks_anchor = anchor and path in seen and anchor not in seen[path]["ids"]
            if lacks_anchor or not path.is_file():
                faults.append(f"{page}: link {link}")
    return faults, sum(found["equations"] for found in seen.values())


def test_no_page_is_broken(tab, site):
    pages = [page for page in sorted(site.rglob("*.html")) if "<article" in page.read_text("utf-8")]
    assert {"index", "claims", "analysis", "api"} <= {page.stem for page in pages}
    faults, equations = inspect(tab, pages)
    assert faults == [] and equations > 10


def test_every_parameter_is_listed_under_its_notebook(site):
    page = BeautifulSoup((site / "manual/parameters.html").read_text("utf-8"), "html.parser")
    common = {"out_dir", "seed", "device"}
    for name in notebook_names():
        listed = page.select(f"section#{name} :is(td:first-child p, section > p) > code")
        assert {each.text for each in listed} | common == set(parameter_class(name).model_fields)
    assert "Choices: additive, multiplicative" in page.text


def test_chinese_is_set_in_the_books_own_font(tab, site):
    tab.goto((site / "bibliography.html").as_uri())
    tab.evaluate("document.fonts.ready")
    session = tab.context.new_cdp_session(tab)
    root = session.send("DOM.getDocument")["root"]["nodeId"]
    session.send("CSS.enable")
    names = session.send("DOM.querySelectorAll", {"nodeId": root, "selector": ".citation em"})
    used = [
        (font["familyName"], font["isCustomFont"], font["glyphCount"])
        for node in names["nodeIds"]
        for font in session.send("CSS.getPlatformFontsForNode", {"nodeId": node})["fonts"]
    ]
    assert ("Noto Sans CJK SC", True, len("网络与信息安全学报")) in used


def test_each_kind_of_fault_is_noticed(tab, tmp_path):
    page = tmp_path / "broken.html"
    page.write_text(
        '<article><a href="gone.html"></a><a href="#nowhere"></a><img src="gone.png">'
        '<p class="math">x</p><p class="output traceback"></p>{{ x }}'
        '<p style="width: 900px">wide</p><script>missing()</script></article>'
    )
    kinds = sorted(fault.split(": ")[1].split()[0] for fault in set(inspect(tab, [page])[0]))
    assert " ".join(kinds) == "equation error image link link request script unrendered wider"
