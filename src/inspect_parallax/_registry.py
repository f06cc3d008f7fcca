"""Inspect's entry point: importing the tasks registers them, with their scorers and metrics."""

from inspect_parallax.tasks import context_flip, eval_framing, prodcases, sff, tvd

__all__ = ["context_flip", "eval_framing", "prodcases", "sff", "tvd"]
