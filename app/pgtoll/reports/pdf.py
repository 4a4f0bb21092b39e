"""A report as a PDF on A4 pages."""

import io
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from pgtoll.analysis.charts.axes import wrapped
from pgtoll.reports import drawing
from pgtoll.reports.blocks import Block, Bullets, Code, Heading, Paragraph, Picture, Report, Table
from pgtoll.reports.look import Look

_MARGIN_PT = 44
_WIDTH_PT, _HEIGHT_PT = (side - 2 * _MARGIN_PT - 12 for side in A4)
_CHART_LINES_ON_A_PAGE = 36
_CHARACTERS_PER_PT = 6
_CELL_PT, _PADDING_PT = 7, 4
_CODE_CHARACTERS = 116
_SANS, _BOLD, _MONO = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono"
# DejaVu lacks these scripts. Unless an installed font has them, PDF viewers bring these.
_EAST_ASIAN = {
    "STSong-Light": re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]+"),
    "HYSMyeongJo-Medium": re.compile("[\uac00-\ud7af]+"),
}
_MUTED, _RULE, _SHADE = HexColor("#525b66"), HexColor("#d3d7de"), HexColor("#f1f2f5")


@cache
def _styles() -> dict[str, ParagraphStyle]:
    # PDF's built-in fonts have no minus sign, no Cyrillic and no Greek; matplotlib's do.
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in (_SANS, _BOLD, _MONO):
        pdfmetrics.registerFont(TTFont(name, folder / f"{name}.ttf"))
    for name in _EAST_ASIAN:
        pdfmetrics.registerFont(UnicodeCIDFont(name))

    def style(size: float, font: str = _SANS, **more: Any) -> ParagraphStyle:
        return ParagraphStyle("", fontName=font, fontSize=size, leading=size * 1.35, **more)

    boxed: dict[str, Any] = {
        "backColor": _SHADE,
        "borderPadding": 7,
        "leftIndent": 7,
        "rightIndent": 7,
    }
    return {
        "h1": style(17, _BOLD, spaceAfter=4),
        "h2": style(12, _BOLD, spaceBefore=14, spaceAfter=5),
        "h3": style(9, _BOLD, spaceBefore=10, spaceAfter=3),
        "body": style(8.5, spaceAfter=5),
        "answer": style(10, spaceBefore=12, spaceAfter=14, **boxed),
        "notice": style(8.5, spaceAfter=4),
        "muted": style(7.5, textColor=_MUTED, spaceBefore=4, spaceAfter=3),
        "bullet": style(8.5, leftIndent=11, spaceAfter=3, bulletFontName=_SANS),
        "cell": style(_CELL_PT),
        "group": style(_CELL_PT, _BOLD),
        "number": style(_CELL_PT, alignment=2),
        "code": style(6.9, _MONO, leftIndent=8, spaceAfter=6),
    }


@cache
def _fallback_fonts() -> list[TTFont]:
    fonts = []
    for name, file in drawing.fallback_fonts().items():
        # ReportLab cannot embed PostScript outlines.
        with suppress(TTFError):
            fonts.append(TTFont(name, file))
            pdfmetrics.registerFont(fonts[-1])
    return fonts


def _in_a_font_that_has(standard: str, found: re.Match[str]) -> str:
    able = (f for f in _fallback_fonts() if all(ord(c) in f.face.charToGlyph for c in found[0]))
    name = next((font.fontName for font in able), standard)
    return f'<font name="{name}">{found[0]}</font>'


def _markup(text: str) -> str:
    marked = escape(re.sub(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", " ", text))
    for font, script in _EAST_ASIAN.items():
        marked = script.sub(partial(_in_a_font_that_has, font), marked)
    return marked


def _paragraph(text: str, style: str, **more: Any) -> platypus.Paragraph:
    return platypus.Paragraph(_markup(text).replace("\n", "<br/>"), _styles()[style], **more)


def _wanted_widths(rows: Sequence[Sequence[str]]) -> list[float]:
    return [
        max(pdfmetrics.stringWidth(cell, _SANS, _CELL_PT) for cell in column) + 2 * _PADDING_PT + 1
        for column in zip(*rows, strict=True)
    ]


def _column_widths(wanted: Sequence[float], numbers: Sequence[int]) -> list[float]:
    """Numbers and narrow columns get what they need, and wide ones share the rest."""
    if sum(wanted) <= _WIDTH_PT:
        return [width + (_WIDTH_PT - sum(wanted)) * (width / sum(wanted)) for width in wanted]
    widths, left = list(wanted), _WIDTH_PT
    order = sorted(range(len(wanted)), key=lambda index: (index not in numbers, wanted[index]))
    for done, index in enumerate(order):
        share = 95 if index in numbers else left / (len(order) - done)
        widths[index] = min(wanted[index], share)
        left -= widths[index]
    return widths


def _table(table: Table) -> platypus.Flowable:
    rows = [table.headings, *table.rows]
    wanted = _wanted_widths(rows)
    repeats = len({row[0] for row in table.rows}) <= len(table.rows) / 2
    skipped = int(table.grouped and repeats and sum(wanted) > _WIDTH_PT)
    numbers = [column - skipped for column in table.numbers]
    everywhere = ((0, 0), (-1, -1))
    style: list[Any] = [
        ("VALIGN", *everywhere, "TOP"),
        ("LINEBELOW", *everywhere, 0.3, _RULE),
        ("BACKGROUND", (0, 0), (-1, 0), _SHADE),
        *((f"{side}PADDING", *everywhere, _PADDING_PT) for side in ("LEFT", "RIGHT")),
        *((f"{side}PADDING", *everywhere, 2) for side in ("TOP", "BOTTOM")),
    ]
    cells: list[list[Any]] = []
    for index, row in enumerate(rows):
        if skipped and index and (index == 1 or row[0] != rows[index - 1][0]):
            at = len(cells)
            style += [("SPAN", (0, at), (-1, at)), ("NOSPLIT", (0, at), (-1, at + 1))]
            cells.append([_paragraph(row[0], "group"), *[""] * (len(row) - 2)])
        texts = enumerate(row[skipped:])
        cells.append([_paragraph(text, "number" if n in numbers else "cell") for n, text in texts])
    widths = _column_widths(wanted[skipped:], numbers)
    # A cell taller than a page must be split, or there is no report at all.
    is_huge = any(
        len(text) > _CHARACTERS_PER_PT * width
        for row in rows
        for text, width in zip(row[skipped:], widths, strict=False)
    )
    return platypus.LongTable(
        cells, widths, style=style, repeatRows=1, splitInRow=int(is_huge), spaceAfter=7
    )


def _pictures(picture: Picture, for_print: bool) -> Iterator[platypus.Flowable]:
    for chart in picture.chart.pieces(_CHART_LINES_ON_A_PAGE):
        drawn = drawing.draw(chart, "png", Look(width_px=1700, for_print=for_print))
        width, height = ImageReader(io.BytesIO(drawn)).getSize()
        scale = min(_WIDTH_PT / width, (_HEIGHT_PT - 40) / height)
        yield platypus.Image(io.BytesIO(drawn), width * scale, height * scale)


def _code(text: str) -> platypus.Flowable:
    wrapper = textwrap.TextWrapper(
        _CODE_CHARACTERS, subsequent_indent="  ↪ ", drop_whitespace=False, break_on_hyphens=False
    )
    lines = [part for line in text.splitlines() for part in wrapper.wrap(line) or [""]]
    return platypus.XPreformatted(_markup("\n".join(lines)), _styles()["code"])


def _flowables(block: Block, for_print: bool) -> Iterator[platypus.Flowable]:
    match block:
        case Heading(text, level):
            yield _paragraph(text, f"h{level}")
        case Paragraph(text, role):
            yield _paragraph(text, role)
        case Bullets(items):
            yield from (_paragraph(item, "bullet", bulletText="•") for item in items)
        case Table():
            yield _table(block)
        case Picture():
            yield from _pictures(block, for_print)
        case Code(text):
            yield _code(text)


def render(report: Report) -> bytes:
    def footer(canvas: Any, document: Any) -> None:
        name = _paragraph(wrapped(report.title, 90, 1), "muted")
        name.wrap(_WIDTH_PT - 40, 20)
        name.drawOn(canvas, _MARGIN_PT + 6, 23)
        canvas.setFont(_SANS, 7.5)
        canvas.setFillColor(_MUTED)
        canvas.drawRightString(A4[0] - _MARGIN_PT - 6, 26, f"Page {document.page}")

    story: list[platypus.Flowable] = [_paragraph(report.title, "h1")]
    after_heading = False
    for block in report.blocks:
        parts = list(_flowables(block, report.for_print))
        if after_heading and isinstance(parts[0], platypus.Image):
            # A heading goes to the next page with its picture.
            story.insert(-1, platypus.CondPageBreak(parts[0].drawHeight + 38))
        if after_heading := isinstance(block, Heading):
            story.append(platypus.CondPageBreak(85))
        elif isinstance(block, Paragraph) and block.text.endswith(":"):
            story.append(platypus.CondPageBreak(45))
        story += parts
    written = io.BytesIO()
    platypus.SimpleDocTemplate(
        written,
        pagesize=A4,
        title=report.title,
        author="",
        creator="pgtoll",
        leftMargin=_MARGIN_PT,
        rightMargin=_MARGIN_PT,
        topMargin=_MARGIN_PT,
        bottomMargin=_MARGIN_PT,
    ).build(story, onFirstPage=footer, onLaterPages=footer)
    return written.getvalue()
