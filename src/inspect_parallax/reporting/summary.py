"""summary.md: the answer in under 40 lines, for a pull request. It holds no prompt and no reply."""

import re
from collections.abc import Sequence

from inspect_parallax.plurals import counted
from inspect_parallax.reporting.document import STATUSES, Explanation, Report, Result
from inspect_parallax.reporting.table import as_markdown
from inspect_parallax.reporting.wording import SIMULATION, sentence

_RULES, _ROWS, _STEPS = 8, 10, 4
_COLUMNS = 4


def render_summary(report: Report, page: str = "report.html") -> str:
    rules = [
        f"- **{sentence(rule.outcome)}** ({_text(rule.subject)}). "
        + _text(f"{rule.requirement} {rule.found}" + f" {rule.reason}" * (rule.outcome == "undecided"))
        + f" {_code(rule.rule)}"
        for rule in report.rules
    ]
    steps = [f"1. {_text(step.text)} {_code(step.command)}".rstrip() for step in report.steps[:_STEPS]]
    notes = f" It has {counted(len(report.notes), 'note')} on the logs." if report.notes else ""
    blocks = [
        [f"### {_text(report.answer)}"],
        [_text(report.detail)] * bool(report.detail),
        [f"*{SIMULATION}*"] * report.simulation,
        [f"**{_text(report.reused)}**"] * bool(report.reused),
        _some(rules, _RULES, "- And {} more in the report."),
        _explained(report.explanation) if report.explanation else _grid(report),
        [f"- {_text(line)}" for line in report.across_lines(2)],
        ["**Next**", "", *steps] if steps else [],
        list(filter(None, [_text(" ".join([*report.spending, report.generation]).strip())])),
        [f"The evidence is in {page}.{notes} Parallax {report.parallax_version}."],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _explained(explanation: Explanation) -> list[str]:
    named = [f"Part {part.number} {part.verdict} it: {part.effect}." for part in explanation.named]
    return [f"- {_text(line)}" for line in (*named, *explanation.findings)]


def _grid(report: Report) -> list[str]:
    """Questions against models. Where that is too large, a list of the most pressing results."""
    if len(report.models) <= _COLUMNS and len(report.questions) <= _ROWS:
        header = ["", *(_text(model.short) for model in report.models)]
        rows = [
            [_text(question.question)]
            + [
                "<br>".join(map(_cell, report.leads(question.task, m.name))) or "Not run"
                for m in report.models
            ]
            for question in report.questions
        ]
    else:
        questions = {question.task: question.question for question in report.questions}
        leads = [result for result in report.results if result.standing == "lead"]
        leads.sort(key=lambda result: list(STATUSES).index(result.status))
        header = ["Model", "Question", "Result"]
        rows = [[_text(report.short(r.model)), _text(questions[r.task]), _cell(r)] for r in leads]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    return _some(lines, _ROWS + 2, "| And {} more results in the report, none worse than these. | | |")


def _cell(result: Result) -> str:
    variant = f" ({result.variant})" if result.variant else ""
    details = [result.size, result.finding, result.caveat, *result.further(2), *result.movers]
    rest = _text(f"{result.after_status}{variant}. {' '.join(details)}")
    return f"**{result.status_words}**{' ' * rest.startswith('(')}{rest}"


def _some(lines: Sequence[str], most: int, rest: str) -> list[str]:
    return [*lines[:most], *[rest.format(len(lines) - most)] * (len(lines) > most)]


def _text(text: str) -> str:
    """In a pull request, a name must not become a link, or call on a person or an issue."""
    return re.sub(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)", "&#8203;", as_markdown(text))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{' '.join(text.split())}{padding}{fence}" if text else ""
