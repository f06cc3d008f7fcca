"""A table in LaTeX that fits an article's width at 8 pt: text wraps, and columns go on in a further block."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

_LINE_POINTS = 330
_GAP_POINTS = 6
_WIDEST_TEXT = 20
"""In characters."""
_POINTS = dict.fromkeys(" .,:;()[]-ijlft'", 3.2) | dict.fromkeys("%+<>@MWmw&#=", 8.0)

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's \\, LaTeX would take these two as its argument.
    "[": "{[}",
    "*": "{*}",
}


def _escaped(text: str) -> str:
    def escape(character: str) -> str:
        # pdfLaTeX stops at a character that its default fonts lack.
        printable = " " <= character <= "~" or ("À" <= character <= "ÿ" and character not in "ÐðÞþ")
        return _LATEX.get(character, character) if printable else f"(U+{ord(character):04X})"

    return "".join(map(escape, " ".join(text.split())))


def _points(text: str) -> float:
    """At least its width. A character that the font lacks is spelled out."""
    return sum(_POINTS.get(c, 6.8 if c.isupper() else 4.6) if c <= "ÿ" else 40 for c in text)


@dataclass
class Column:
    name: str
    cells: Sequence[str]
    is_numeric: bool

    @cached_property
    def lines(self) -> list[list[str]]:
        """The header's, and then each cell's."""
        body = [[cell] if self.is_numeric else _wrapped(cell, _WIDEST_TEXT) for cell in self.cells]
        longest = max(len(line) for lines in [*body, self.name.split()] for line in lines)
        return [_wrapped(self.name, min(longest, _WIDEST_TEXT)), *body]

    @property
    def points(self) -> float:
        return max(_points(line) for lines in self.lines for line in lines) + _GAP_POINTS

    def typeset(self) -> Iterator[str]:
        side = "r" if self.is_numeric else "l"
        for lines in self.lines:
            text = r"\\".join(map(_escaped, lines))
            yield rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if lines[1:] else text


def _wrapped(text: str, width: int) -> list[str]:
    while width > 1 and max(map(_points, textwrap.wrap(text, width)), default=0) > 5.5 * _WIDEST_TEXT:
        width -= 1
    return textwrap.wrap(text, max(width, 1)) or [""]


def _blocks(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Each block starts with the columns that name a row, as far as those leave room."""
    names: list[Column] = []
    for column in columns:
        if column.is_numeric or sum(one.points for one in (*names, column)) > _LINE_POINTS - 125:
            break
        names.append(column)
    block = list(names)
    for column in columns[len(names) :]:
        if sum(one.points for one in (*block, column)) > _LINE_POINTS and len(block) > len(names):
            yield block
            block = list(names)
        block.append(column)
    yield block


def latex_table(name: str, caption: str, columns: Sequence[Column]) -> str:
    lines = [
        "% Needs the booktabs package.",
        r"\begin{table}",
        rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP_POINTS // 2}pt}}",
        rf"\caption{{{_escaped(caption)}}}",
        rf"\label{{tab:{re.sub('[^a-z0-9]', '-', name)}}}",
    ]
    for block in _blocks(columns):
        header, *body = (" & ".join(row) + r" \\" for row in zip(*(c.typeset() for c in block), strict=True))
        alignment = "".join("r" if column.is_numeric else "l" for column in block)
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}\par\medskip"]
    return "\n".join([*lines, r"\end{table}", ""])
