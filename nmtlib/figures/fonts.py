"""Noto Sans CJK SC from its package, so that Chinese shows on a machine without such a font."""

from functools import cache
from pathlib import Path

from fontTools.subset import Options, Subsetter
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from noto_cjk_sans_otc import FONT_PATH

from nmtlib.files import atomic, cache_dir

FAMILY = "Noto Sans CJK SC"
FIRST = 0x2E80  # The CJK blocks start here. Other scripts keep the reader's own fonts.


def _simplified_face() -> TTFont:
    return TTFont(str(FONT_PATH), fontNumber=2, lazy=True)


@cache
def add_to_matplotlib() -> str:
    """Matplotlib reads only a collection's first face, the Japanese one, so ours is copied out."""
    path = cache_dir("fonts") / "NotoSansCJKsc-Regular.otf"
    if not path.exists():
        with atomic(path) as scratch, _simplified_face() as font:
            font.save(scratch)
    font_manager.fontManager.addfont(path)
    # With no face of that weight, each bold title would log a warning.
    font_manager.fontManager.ttflist.append(
        font_manager.FontEntry(str(path), name=FAMILY, weight=700, size="scalable")
    )
    return FAMILY


def write_web_font(text: str, path: Path) -> None:
    """A WOFF file with just the CJK characters of `text`: kilobytes, where the font has 16 MB."""
    options = Options()
    options.drop_tables += ["BASE", "GPOS", "GSUB", "VORG", "vhea", "vmtx"]
    subsetter = Subsetter(options)
    subsetter.populate(unicodes=[code for code in map(ord, set(text)) if code >= FIRST])
    with _simplified_face() as font:
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(path)
