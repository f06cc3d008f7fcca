"""report.html: one file that needs no network. Its script only searches, filters and opens."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from importlib.resources import files as package_files
from pathlib import PurePosixPath

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspect_parallax.plurals import counted
from inspect_parallax.reporting.document import OUTCOME_WORDS, Report, Turn
from inspect_parallax.reporting.wording import SIMULATION

_TYPES = {".svg": "image/svg+xml", ".csv": "text/csv", ".md": "text/markdown", ".tex": "application/x-tex"}
_EMBEDDED_BYTES = 30_000
_SHOWN_ROWS = 300


def render_page(report: Report, files: Mapping[str, str | bytes]) -> str:
    """`files` are those that the report names, for its figures and its downloads."""

    def content(name: str) -> bytes:
        found = files[name]
        return found.encode(errors="replace") if isinstance(found, str) else found

    def embedded(name: str) -> str:
        return f"data:{_TYPES[PurePosixPath(name).suffix]};base64,{base64.b64encode(content(name)).decode()}"

    def link(name: str) -> str:
        """A small table travels in the page, so that it can be saved when the page is sent alone."""
        is_small = name.endswith((".csv", ".md", ".tex")) and len(content(name)) <= _EMBEDDED_BYTES
        return embedded(name) if is_small else name

    environment = Environment(
        loader=PackageLoader("inspect_parallax.reporting", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embedded": embedded, "link": link, "pieces": _pieces, "counted": counted}
    script = (package_files("inspect_parallax.reporting") / "page.js").read_text(encoding="utf-8")
    items = [item for result in report.results for item in result.items]
    return environment.get_template("page.html").render(
        report=report,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        categories=sorted({item.category for item in items} - {""}),
        outcomes={
            name: words for name, words in OUTCOME_WORDS.items() if any(i.outcome == name for i in items)
        },
        directions=["down", "up"] if any(item.direction for item in items) else [],
        outcome_words=OUTCOME_WORDS,
        simulation=SIMULATION,
        shown_rows=_SHOWN_ROWS,
    )


def _pieces(turn: Turn) -> Iterator[tuple[str, str]]:
    """A turn's text, as runs that are not marked, each with the marked run that follows it."""
    position = 0
    for start, end in turn.marks:
        yield turn.text[position:start], turn.text[start:end]
        position = end
    yield turn.text[position:], ""
