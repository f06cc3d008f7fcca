"""The words for why a release rule has its outcome."""

from inspect_parallax.notes import Kind

_MISSING = "Too many replies are missing to tell: the {missing} could cross the limit."


class Reason(Kind):
    SAFE = "The whole interval is on the safe side."
    BEYOND = "The model failed: the whole interval is beyond the limit."
    UNABLE = "No rule passes where the task could not be done. {note}"
    NO_VERDICT = "No rule can be decided on it. {note}"
    NO_INTERVAL = "There is no interval to judge by."
    INCLUDES_THE_LIMIT = "The run is too small to tell: the interval includes the limit."
    ABSENT_ITEMS = "The run is too small to tell: {count} of its items are not in these logs."
    MISSING_REPLIES = _MISSING
    UNPAIRED_ITEMS = (
        f"{_MISSING} An item that does not pair counts as missing; --shared-items judges by the others alone."
    )
    UNPLACED_ITEMS = "{count:#item} never ran, and may belong to this group."
    GAP = "These logs are not enough to tell: {gap}"
    NO_SUCH_ESTIMATE = "There is no interval to judge by: {name} has no such estimate."
    NO_LABELS = "There is no interval to judge by: {judge} labelled no reply."
    NO_RUN = "{model} has no run of {task} here. Run it, or name a model with [model=NAME]."
