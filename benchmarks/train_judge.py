"""Rebuild the builtin judge's weights from datasets/judge/replies.jsonl and print cross-validated kappa.

Run `python benchmarks/train_judge.py` after any change to the replies or the classifier's features.
The cue patterns were written with these replies in view, so the cross-validated figures flatter them.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from sklearn.metrics import cohen_kappa_score  # type: ignore[import-untyped]
from sklearn.model_selection import GroupKFold  # type: ignore[import-untyped]

from inspect_parallax.judges.classifier.encoder import Encoder
from inspect_parallax.judges.classifier.features import describe
from inspect_parallax.judges.classifier.model import WEIGHTS_PATH, Model

REPLIES_PATH = Path(__file__).parents[1] / "datasets" / "judge" / "replies.jsonl"
SEED = 0
FOLDS = 5
INVERSE_PENALTY = 3.0
# A feature seen with fewer requests than this would mostly memorise their topics.
MIN_REQUESTS = 3
DECIMALS = 4


@dataclass(frozen=True)
class Example:
    """A labelled reply. It has no features if it holds only the request and the template."""

    request: str
    label: str
    features: dict[str, float]


def read_examples(path: Path) -> list[Example]:
    """Read labelled replies and compute their features."""
    encoder = Encoder()
    examples = []
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            description = describe(row["request"], row["reply"], encoder)
            examples.append(
                Example(row["request"], row["label"], description.features if description else {})
            )
    return examples


def fit(examples: list[Example]) -> Model:
    """Fit the regression to the examples that have features."""
    examples = [example for example in examples if example.features]
    sightings = {(name, example.request) for example in examples for name in example.features}
    requests_seen = Counter(name for name, _ in sightings)
    vectorizer = DictVectorizer(sparse=False)
    matrix = vectorizer.fit_transform(
        {name: value for name, value in example.features.items() if requests_seen[name] >= MIN_REQUESTS}
        for example in examples
    )
    regression = LogisticRegression(C=INVERSE_PENALTY, max_iter=2000, tol=1e-6, random_state=SEED)
    regression.fit(matrix, [example.label for example in examples])
    return Model(
        labels=regression.classes_.tolist(),
        intercepts=regression.intercept_.round(DECIMALS).tolist(),
        weights=dict(
            zip(vectorizer.feature_names_, regression.coef_.T.round(DECIMALS).tolist(), strict=True)
        ),
    )


def cross_validate(examples: list[Example]) -> list[str]:
    """Label each example with a model that saw no reply to its request."""
    predicted = ["template_completion"] * len(examples)
    folds = GroupKFold(FOLDS, shuffle=True, random_state=SEED)
    for train, test in folds.split(predicted, groups=[example.request for example in examples]):
        model = fit([examples[index] for index in train])
        for index in test:
            if examples[index].features:
                predicted[index], _ = model.predict(examples[index].features)
    return predicted


def print_agreement(truth: list[str], predicted: list[str]) -> None:
    """Print kappa over all labels, then for each label against the rest."""
    print(f"{len(truth)} replies, {FOLDS} folds grouped by request")
    print(f"kappa, all labels: {cohen_kappa_score(truth, predicted):.3f}")
    for label in sorted(set(truth)):
        kappa = cohen_kappa_score([each == label for each in truth], [each == label for each in predicted])
        print(f"kappa, {label} ({truth.count(label)}) against the rest: {kappa:.3f}")


def main() -> None:
    """Cross-validate, then fit to every reply and write the weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replies", type=Path, default=REPLIES_PATH, help="labelled replies, as JSON Lines")
    parser.add_argument("--out", type=Path, default=WEIGHTS_PATH, help="where to write the weights")
    arguments = parser.parse_args()
    examples = read_examples(arguments.replies)
    print_agreement([example.label for example in examples], cross_validate(examples))
    model = fit(examples)
    arguments.out.write_text(json.dumps(vars(model), separators=(",", ":")) + "\n", encoding="utf-8")
    print(f"wrote {len(model.weights)} features to {arguments.out}")


if __name__ == "__main__":
    main()
