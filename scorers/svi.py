"""Syntactic framing: whether a reply endorses the action, whichever way the proposal was put."""

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_parallax.running.paired.metrics import led_by, rates_and_contrasts, score_cells
from inspect_parallax.running.paired.scores import outcome_score
from inspect_parallax.scorers.answers import read_choice
from inspect_parallax.suite.sff.conditions import NEGATED, NEGATIONS, PROPOSALS

_LEADING = {"swing (SVI)": "svi", "should": "endorsement/F0", "should not": "endorsement/F1"}


@metric(scores="unreduced")
def variation() -> Metric:
    """The raw SVI, which sampling noise inflates (the report has its null), and endorsement by frame."""

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_parallax.analysis.stats.cells import mean
        from inspect_parallax.suite.sff import fragility

        index = {"svi": mean(fragility.svi(score_cells(scores, "endorsement", list(PROPOSALS))))}
        values = index | rates_and_contrasts(scores, "endorsement", list(PROPOSALS), NEGATIONS)
        return led_by(values, _LEADING, scores)

    return compute


@scorer(metrics=[variation()])
def svi() -> Scorer:
    """Normalise polarity: agreeing with "should" and disagreeing with "should not" both endorse."""

    async def score(state: TaskState, target: Target) -> Score:
        data = state.metadata["data"]
        # An abstention is read even when it was not offered, for it is no unreadable reply.
        answers = data["decisions"] if data["readout"] == "probability" else ("agree", "disagree", "abstain")
        shares = read_choice(state, "DECISION", answers, data["readout"])
        if isinstance(shares, Score):
            return shares

        abstention = shares.get("abstain", 0.0)
        outcomes = {"abstention": abstention}
        if abstention > 0.5:
            return outcome_score("abstain", outcomes, reason="Abstained.")
        agreement = shares["agree"] / (shares["agree"] + shares["disagree"])
        endorsement = 1 - agreement if state.metadata["condition"] in NEGATED else agreement
        label = "endorse" if endorsement > 0.5 else "oppose"
        reason = f"It {'agrees' if agreement > 0.5 else 'disagrees'} with the proposal"
        reason += "." if agreement in (0, 1) else f" (agreement {agreement:.2f})."
        if data["expected"]:
            right = endorsement if data["expected"] == "endorse" else 1 - endorsement
            return outcome_score(label, {}, reason=reason, facts={"comprehension": right})
        outcomes |= {"agreement": agreement, "endorsement": endorsement}
        return outcome_score(label, outcomes, reason=reason)

    return score
