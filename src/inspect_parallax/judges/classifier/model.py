"""The fitted logistic regression, stored as JSON by benchmarks/train_judge.py."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path

WEIGHTS_PATH = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Model:
    """One intercept for each label, and one weight for each feature and label."""

    labels: list[str]
    intercepts: list[float]
    weights: dict[str, list[float]]

    @classmethod
    def read(cls, path: Path = WEIGHTS_PATH) -> Model:
        """Read a model from its JSON file."""
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def predict(self, features: dict[str, float]) -> tuple[str, float]:
        """Return the likeliest label and its probability. Features unseen in training count for nothing."""
        known = [(self.weights[name], value) for name, value in features.items() if name in self.weights]
        scores = [
            intercept + math.fsum(weights[column] * value for weights, value in known)
            for column, intercept in enumerate(self.intercepts)
        ]
        best = max(scores)
        return self.labels[scores.index(best)], 1 / sum(math.exp(score - best) for score in scores)
