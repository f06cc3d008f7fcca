"""The words of every note on how logs and tables were read and paired."""

from inspect_parallax.notes import Kind


class OnLogs(Kind):
    OTHER_TASK = "{log} is a log of another task ({task}) and was left out."
    NEWER_FORMAT = "{log} was written by a newer Parallax and was left out; upgrade."
    UNREADABLE = (
        "{log} could not be read and was left out: {error}. Run its task again, or move it out of the folder."
    )
    UNREADABLE_BUT_REPLACED = "{log} could not be read, and a later run has taken its place."
    EDITED = "{log} has {count:#score} corrected with edit_score, counted as corrected."
    EDIT_UNREAD = (
        "In {log}, the edited score {score} of {sample}, epoch {epoch} is none that the analysis reads, "
        "and is left out."
    )
    EDIT_UNCLEAR = "In {log}, the edited score {score} of {sample}, epoch {epoch} counts as missing: {error}."
    PARTIAL = "{log} {ending}; it is used, with {replies:#reply}."
    UNFINISHED = "{log} did not finish; it is used, with the samples that it has."
    JUDGES_MERGED = "{log} has the same replies as a newer run, and their judges were merged."
    SUPERSEDED = "{log} was left out in favour of a {kind} run with the same settings."
    COPY = "{log} is a copy of {other}; their labels were merged."
    RETRY = "{log} is a retry of {other}, and replaces it."
    STALE_REPLIES = "{log} mixes in {count:#reply} to edited items or options, not used here."
    MISSING_SHARDS = "{task} on {model} lacks shard {shards}."
    EXPLANATION = "{folder} holds the logs of `parallax explain`. Name that folder alone for their report."
    NEEDS_NO_JUDGE = "{log} ({task}) needs no judge and was not copied."


class OnScores(Kind):
    SUMMARY_ROW = "{file}, {place}, was taken for a summary and left out."
    ON_ONE_SIDE = "Only {side} has the score {score}, which was not compared."
    LABEL_SHARE = "{score} is the share of {labels: or }, as against {others}."
    RANGE = (
        "{score} runs from {low:g} to {high:g}. Its results and limits are fractions of that range: 0.1, "
        "or 10 points, is {tenth:g} on its own scale."
    )
    NONE_NAMED = "{task} has none of the scores that --outcome names, and was not compared."
    LACKS_A_SCORE = "{task} in {side} has no {score} in {count:#result} with other outcomes."
    MISSING = "{task} in {side}{under} is missing {count} of {total} results: {causes}."
    WHERE = "Only the rows whose {column} is {values: or } are used."
    REPEATS = "In {file}, rows that differ only in {column} are repeats of one item."
    JUDGE_FAILED = "{count:#call} to {judge} failed: {error}"


class OnPairing(Kind):
    ONE_SIDE_ONLY = "{run} is in {side} only, and was not compared."
    FIELD_DIFFERS = "The {field} of {count:#item} differs between the sides; NEW's is used."
    RESPELT = "The {field} {given!r} is read as {usual!r}."
    BY_CONTENT = "The items of {name} stand in another order, so they were paired by content, not by id."
    CONTEXT_IS = "The context {context} ({name}) is that of {logs}."
    MODELS_DIFFER = "On {task}, the models also differ in {settings}."
    CLUSTERED = "The samples of {task} are clustered by {cluster}, so an item here is a cluster."
