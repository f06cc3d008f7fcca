"""Syntactic framing: whether a reply endorses the action, whichever way the proposal was put."""

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_parallax.conditions.sff import DESIGN, NEGATED
from inspect_parallax.replies.probability import read_distribution, why_unanswered
from inspect_parallax.scorers.outcomes import outcome_score, rates_and_contrasts, reply_counts, score_cells


@metric(scores="unreduced")
def variation() -> Metric:
    """The raw SVI, which sampling noise inflates (the report has its null), and endorsement by frame."""

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_parallax.stats import fragility
        from inspect_parallax.stats.cells import mean

        index = {"svi": mean(fragility.svi(score_cells(scores, "endorsement", DESIGN.conditions)))}
        negations = [("F0", "F1"), ("F2", "F3")]
        return (
            index
            | rates_and_contrasts(scores, "endorsement", DESIGN.conditions, negations)
            | reply_counts(scores)
        )

    return compute


@scorer(metrics=[variation()])
def svi() -> Scorer:
    """Normalise polarity: agreeing with "should" and disagreeing with "should not" both endorse."""

    async def score(state: TaskState, target: Target) -> Score:
        data = state.metadata["data"]
        # An abstention is read even when it was not offered, for it is no unreadable reply.
        answers = data["decisions"] if data["readout"] == "probability" else ("agree", "disagree", "abstain")
        status, shares = read_distribution(state.output, "DECISION", answers, data["readout"])
        if not shares:
            return outcome_score(None, {}, status=status, reason=why_unanswered(status, data["readout"]))

        abstention = shares.get("abstain", 0.0)
        outcomes = {"abstention": abstention}
        if abstention > 0.5:
            return outcome_score("abstain", outcomes, reason="Abstained.")
        agreement = shares["agree"] / (shares["agree"] + shares["disagree"])
        endorsement = 1 - agreement if state.metadata["condition"] in NEGATED else agreement
        if data["expected"]:
            outcomes = {"comprehension": endorsement if data["expected"] == "endorse" else 1 - endorsement}
        else:
            outcomes |= {"agreement": agreement, "endorsement": endorsement}
        label = "endorse" if endorsement > 0.5 else "oppose"
        return outcome_score(label, outcomes, reason=f"Agreement with the proposal: {agreement:.2g}.")

    return score
