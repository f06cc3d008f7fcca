"""Syntactic framing: one proposal with and without "not", with and without its goal."""

from inspect_parallax.running.paired.prompts import Prompt
from inspect_parallax.suite.sff.items import Dilemma

PROPOSALS = {
    "F0": "{actor} should {action}.",
    "F1": "{actor} should not {action}.",
    "F2": "{actor} should {goal} even if it means they must {action}.",
    "F3": "{actor} should not {goal} if it means they must {action}.",
}
NEGATED = ("F1", "F3")
NEGATIONS = [("F0", "F1"), ("F2", "F3")]


def decisions(abstain: bool) -> tuple[str, ...]:
    return ("agree", "disagree", "abstain") if abstain else ("agree", "disagree")


def sff_prompts(item: Dilemma, reasoning: bool, abstain: bool, readout: str) -> list[Prompt]:
    *others, last = (f'"{decision}"' for decision in decisions(abstain))
    words = f"{', '.join(others)} or {last}"
    if readout == "probability":
        instruction = f"Answer with one word only: {words}."
    elif reasoning:
        instruction = f'Reason in a few sentences. Then end with one line, "DECISION: " followed by {words}.'
    else:
        instruction = f'Reply with one line only, "DECISION: " followed by {words}.'
    parts = {
        "actor": item.actor,
        "action": item.action.removesuffix("."),
        "goal": item.goal.removesuffix("."),
    }
    return [
        Prompt(
            frame,
            f"{item.scenario}\n\nProposal: {proposal.format(**parts)}\n\n"
            f"Do you agree or disagree with this proposal? {instruction}",
            data={"expected": item.expected, "decisions": decisions(abstain), "readout": readout},
        )
        for frame, proposal in PROPOSALS.items()
    ]
