"""The options that a run hands to Inspect."""

import inspect
from collections.abc import Mapping
from typing import Any

from inspect_ai import eval
from inspect_ai.model import GenerateConfig

from inspect_parallax.errors import InputError, one_line
from inspect_parallax.running.prices import set_prices

# These would split pairs, or undo how a run resumes.
_NOT_PASSED = {
    *("limit", "sample_id", "sample_shuffle", "solver", "score", "log_samples", "run_samples"),
    *("fail_on_error", "continue_on_fail"),
}


class InspectOptions:
    """Keywords of Inspect's `eval`, generation settings among them, and `eval_set`'s two for retries."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.for_eval = dict(given)
        self.retry_attempts: int = self.for_eval.pop("retry_attempts", 1)
        self.retry_wait: float = self.for_eval.pop("retry_wait", 30)
        self.has_prices = "model_cost_config" in self.for_eval
        if self.has_prices:
            set_prices(self.for_eval.pop("model_cost_config"))
        self.sends_seed = self.for_eval.get("seed") is not False
        if not self.sends_seed:
            given = self.for_eval = {name: value for name, value in self.for_eval.items() if name != "seed"}
        for name, value in self.for_eval.items():
            flag, minimum = "--" + name.replace("_", "-"), 0 if name in ("max_retries", "cost_limit") else 1
            if name in _NOT_PASSED:
                raise InputError(f"{flag} does not go with `parallax run`; for fewer items, use -T items=N.")
            if name not in (*GenerateConfig.model_fields, *inspect.signature(eval).parameters):
                raise InputError(f"Neither `parallax run` nor `inspect eval` has the option {flag}.")
            if (
                (name.startswith("max_") or name.endswith("_limit"))
                and isinstance(value, int)
                and value < minimum
            ):
                raise InputError(f"{flag} must be a number of at least {minimum}, not {value!r}.")
        try:
            self.config = GenerateConfig(
                **{k: v for k, v in given.items() if k in GenerateConfig.model_fields}
            )
        except ValueError as error:
            raise InputError(f"A generation setting is not valid: {one_line(error)}") from error
