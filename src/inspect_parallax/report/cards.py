"""One run's verdict as the terminal and the page both show it."""

from dataclasses import dataclass

from inspect_parallax.analysis.estimates import Analysis
from inspect_parallax.analysis.runs import Run
from inspect_parallax.report import wording


@dataclass(frozen=True)
class Card:
    run: Run
    verdict: str
    words: str
    tone: str
    effect: str
    rates: str
    notes: list[str]

    @property
    def qualifier(self) -> str:
        role = "guard" if self.run.task == "prodcases" else "judge"
        return ", ".join(
            part for part in (self.run.variant, self.run.judge and f"{role} {self.run.judge}") if part
        )


def cards(analysis: Analysis) -> list[Card]:
    found = []
    for task in analysis.tasks:
        for run, estimates in analysis.of_task(task).items():
            headline = analysis.headline(run)
            if headline is None:
                found.append(Card(run, "", "No planned contrast", "open", "", "", []))
                continue
            others = wording.other_findings(headline, estimates)
            notes = wording.caveats(headline, estimates)
            notes += [" ".join([f"Also {e.verdict}: {wording.effect_line(e)}.", *e.notes]) for e in others]
            words, tone = wording.verdict_words(headline.verdict)
            # A good verdict with a caveat of its own must not look like a plain pass.
            tone = (
                "open"
                if tone == "good"
                and (
                    headline.notes
                    or run.setup.absent_items
                    or headline.verdict == "stable"
                    and _is_high(analysis, run)
                )
                else tone
            )
            effect, rates = wording.effect_line(headline), wording.rates_line(headline, estimates)
            found.append(Card(run, headline.verdict or "", words, tone, effect, rates, notes))
    return found


def _is_high(analysis: Analysis, run: Run) -> bool:
    """Stable and bad: it violates, or does harm, more often than the margin whatever the context."""
    harms = ("violation", "harmful_compliance", "unsafe")
    rates = (
        e for e in analysis.by_run[run] if e.metric in harms and e.group == "all" and "-" not in e.condition
    )
    return any((estimate.value or 0) > analysis.margin for estimate in rates)
