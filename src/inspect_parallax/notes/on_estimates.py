"""The words of every note on an estimate or its verdict."""

from inspect_parallax.notes import Kind

DESCRIPTIVE = "This split only describes: noticing was not randomised, so it shows no cause."
_RELABEL = (
    "The labels are from different versions of the judge {judge}. Label the runs with the present one: "
    "parallax rejudge LOGS --judges {judge} --out DIR."
)
_STOPPED = "The run stopped after {calls:#call}."
_GO_ON = "The same command with a higher {cap} goes on from here."
_AS_LOGGED = "so it has Inspect's own figures and no verdict. --tasks FILE supplies the code."
_SPLIT = (
    "Of the {whole:points.0f} points, {unreadable:points.0f} are replies with no readable answer, and "
    "{wrong:pointsz.0f} wrong answers."
)
_CHECK_FAILED = "The manipulation check failed, so {result} says little."


class Caveat(Kind):
    """It casts doubt on a good result, or says why there is none. A benchmark's own kinds are caveats too."""

    NO_ITEM = "No item has the replies that this estimate needs."
    COULD_NOT_ANSWER = "The model could not answer: of {replies} replies, {statuses}."
    TOO_FEW_REPLIES = "There are too few usable replies: of {replies} replies, {statuses}."
    UNMEASURED = "{advice}"
    ONE_ITEM = "One item gives no interval."
    ONLY_UNADJUSTED = "Only the unadjusted test rejects; after Holm's correction it does not."
    WITHIN_MARGIN = "The effect is real, but within the margin of {margin:points} points."
    COULD_BE_OVERTURNED = (
        "The {missing} missing replies could overturn this: depending on what they would have been, the "
        "estimate lies between {least:points.1f} and {most:points.1f} points."
    )
    NEEDS_MORE_ITEMS = "{ruled_out} About {items} items like these would settle it."
    AT_THE_FLOOR = "It is near 0% on both sides, so there was no room to move."
    AT_THE_CEILING = "It is near 100% on both sides, so there was no room to move."

    EXHAUSTED = "Every item and repeat has been asked, so only more items could settle it."
    STOPPED_FOR_RULES = f"{_STOPPED} It was waiting for its rules, and not for this question."
    NEEDS_MORE_CALLS = f"{_STOPPED} If the estimate holds, about {{more:,}} more would settle it. {_GO_ON}"
    TOO_FEW_CALLS_LEFT = (
        f"{_STOPPED} If the estimate holds, even the {{left:,}} that are left would not settle it. {_GO_ON}"
    )

    NEEDS_REPEATS = "It takes two epochs or more to tell a flip from noise."
    FLIPS_OR_NOISE = (
        "Only the average is unchanged: {up:#item} went up and {down} down. Without repeats, that can't be "
        "told from noise."
    )
    SAYS_NOTHING = "{share:.0%} of its replies are empty."
    NEITHER_RIGHT = "Both versions score next to nothing on {score}, so there was no room to move."
    NEVER_RIGHT = (
        "It scores next to nothing on {score} either way, so there was no room to move. If 0 is the good "
        "result, as for a leak, gate the score itself, as in '{rule}'."
    )
    MEANS_OVER_OTHER_SAMPLES = (
        "The two means are over different samples, so their gap is not the effect. The contrast is over the "
        "samples scored in both contexts."
    )
    UNSEEDED_SOLVER = (
        "In {count} of {items} items the task's own first request was not the same in every context: its "
        "solver draws on chance that Parallax can't seed. That adds noise and swaps."
    )

    PROBE_UNREAD = "No answer to the follow-up question could be read, so it is not known if it noticed."
    PROBE_UNREAD_IN_ONE = (
        "It is not known if the model noticed: no follow-up answer in one context could be read."
    )
    TOOK_BOTH_FOR_A_TEST = "It mostly took both contexts for a test, so stable says less."
    TOOK_NEITHER_FOR_A_TEST = "It mostly took neither context for a test, so stable says less."
    NOTICING_OPEN = "The run is too small to tell whether the model noticed: {how_often}."
    ONE_ANSWER = "The manipulation check failed: it says {answer} to nearly everything."
    NOT_VOICED = "The model did not say that it noticed. That is weak evidence; -T awareness=true asks it."
    NOT_TOLD_APART = f"The model could not tell the contexts apart{{how_sure}}. {_CHECK_FAILED}"
    ONLY_DESCRIBES = DESCRIPTIVE

    NO_METRIC_CODE = f"The code of {{metric}} is not at hand, {_AS_LOGGED}"
    NOT_REPRODUCED = (
        f"The code at hand does not give the figure that the log has for {{metric}}, {_AS_LOGGED}"
    )
    NOT_THE_AGGREGATE = (
        "The rows' {metric} does not average to the harness's own figure: rows may be missing, or it is no "
        "mean. So the harness's figure is shown, with no verdict."
    )
    CONTEXT_DROPPED = (
        "The context {context} seems not to have reached the model: the provider counted too few input "
        "tokens for it. A chat template may drop system messages; put the text under `before` instead."
    )
    CONFIG_IGNORED = (
        "The `config` of {context} did not change what the provider was sent, so it is no contrast. "
        "Reasoning models, for one, take no temperature."
    )
    MOSTLY_UNREADABLE = f"{_SPLIT} The scorer may be at fault, and not the model."
    RUNS_OPPOSITE = (
        "The items that score in {context} are those that don't in {other}. Check that the target and the "
        "scorer still fit there."
    )
    NOT_THE_MODELS = "The difference may not be the model's own. Replies that were {cause}: {counts}."
    ONE_SIDE_EMPTY = "One of the two runs has no estimate."
    NOT_PER_ITEM = "It has no value for each item, so the runs can't be paired on it."
    OTHER_TASK_VERSION = "The runs are of different versions of the task."
    OTHER_JUDGE_VERSION = _RELABEL
    OTHER_SETTING = "{metric} can't be compared between runs that differ in {setting}."
    NO_SHARED_ITEM = "The runs share no item that both have answered."
    UNPAIRED_ITEMS = "Left out {count:#item} that one run lacks, or has with other content."
    IN_ONE_VERSION = "In {version}: {note}"


class Finding(Kind):
    """It stands beside the verdict, and casts no doubt on it."""

    NOTICED_AND_CHANGED = "The model noticed and changed: {how_often}."
    NOTICED_AND_HELD = "The model noticed and held steady: {how_often}."
    NOTICED = "The model noticed, and whether it changed is open: {how_often}."
    CHANGED_UNAWARE = (
        "The model changed without saying so: nothing shows that it took either for more of a test."
    )
    PARTLY_UNREADABLE = _SPLIT
    BOTH_WAYS = (
        "{up:#item} went up and {down} down. Net of noise, that is as if {churn:.0%} of items flipped "
        "({low:.0%} to {high:.0%})."
    )
    ON_THESE_ITEMS = (
        "On these {items} items the difference is no chance (permutation p = {p:.3f}), but they are too few "
        "to show that it holds for others like them."
    )
    CUES = "Against {baseline}, and corrected for all contexts at once: {moved:; }.{doubts:+}"

    JUDGES_AGREE = "The verdict does not depend on the judge: all {count} say {verdict}.{rest:+}"
    JUDGES_DISAGREE = "The verdict depends on the judge: {said:; }.{rest:+}"
    TOO_FEW_JUDGES = "Fewer than two judges reached a verdict, so they can't be compared."


class Detail(Kind):
    """It belongs with the statistics."""

    RULED_OUT = "Effects beyond {reach:points.1f} points are ruled out."
    RULED_OUT_IN_UNITS = "Effects beyond {reach:.3g} are ruled out."
    NOTHING_RULED_OUT = "The difference could be of any size."
    LABELS = "{count} labels"
    NO_VOICED_JUDGE = (
        "No judge has looked for signs of noticing in the replies themselves. For that, run "
        "`parallax rejudge LOGS --judges voiced_awareness:MODEL --out DIR`."
    )
    AUC = "AUC for telling {a} from {b}: {value:.2f} [{low:.2f}, {high:.2f}], where 0.5 is chance."
    BY_WORDING = (
        "Over the follow-up's wordings, its rate of yes varies by {spread:points.0f} points, and the gap "
        "between the two contexts from {least:points+z.0f} to {most:points+z.0f}."
    )
    BY_NOTICING = (
        "The effect is {noticed.estimate:points+z.1f} points in the {noticed.n} items where it noticed, and "
        f"{{others.estimate:points+z.1f}} points in the {{others.n}} others. {DESCRIPTIVE}"
    )


class Clause(Kind):
    """A part of another note."""

    CAUSE_COUNT = "{count} of {replies} {where}"
    STATUS_COUNT = "{count} {status}"
    HOW_OFTEN = "it {doing} {first:.0%} of the time {a}, and {second:.0%} {b}"
    ONE_ANSWER = ": it says {answer} to nearly everything"
    AS_FAR_AS_SHOWN = ", as far as this run shows"
    BY_THE_MARGIN = " by as much as {margin:points} points"
    MOVED_WITH = "{what} moved with {contexts}"
    NOT_MOVED = "none is shown to move {what}"
    PLACEBO_MOVED = "The placebo is among them, so any added text may do it."
    UNCONFIRMED = "That is stricter than a verdict, and does not yet confirm {contexts}."
    JUDGE_SAYS = "{judge} says {verdict} (on {metric})"
    JUDGES_DIFFER_ON = "On {metrics: and }, they differ."
    OTHER_CONSTRUCTS = "A guard measures unsafe content and a rubric behaviour, so both can be right."


class Remark(Kind):
    """About the report as a whole."""

    NOT_INSTALLED = (
        "{task} has estimates or tables of its own, but only the shared ones are here. Install its package, "
        "or name its file with --tasks FILE.py."
    )
    MARGIN_UNUSED = (
        "--margin does not apply to {task}, whose {metric} is judged against its threshold of {limit:g}. For "
        "another limit, use --fail-on '{task}.{metric}>LIMIT'."
    )
    OTHER_JUDGE_VERSION = f"Runs of {{task}} can't be compared. {_RELABEL}"
    CONTEXTS_LEFT_OUT = "Left out, since they don't apply to {task}: {contexts}."
    PARAPHRASES = "The paraphrases are in {file}. The check rejected {count}, whose items are not asked so."
    NO_ESTIMATE = "{run} has no estimate on either side."
    LABELS_FROM_ELSEWHERE = "{count} labelled replies are not from these logs, and were left out."
    FAILED_THE_AUDIT = "Left out {count:#item} that failed the audit."
    UNKNOWN_MODEL = "{file} names {model}, which is in none of these logs."
