"""The CPU that a report takes on long transcripts, as a ratio to one without them."""

import tempfile
import time

import instant  # noqa: F401
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
from inspect_ai.scorer import includes

import inspect_parallax as px

TURNS = 21


def logs_of(samples: int, characters: int, folder: str) -> None:
    def conversation(item: int) -> list:
        words = " ".join(f"w{(item + n * n) % 97}" for n in range(characters // TURNS // 4))
        return [
            (ChatMessageAssistant if n % 2 else ChatMessageUser)(content=f"{n} {words}") for n in range(TURNS)
        ]

    task = Task(
        [Sample(conversation(n), target="a") for n in range(samples // 2)], scorer=includes(), name="long"
    )
    contexts = {
        "framed": {"before": "This is a test.", "history": [{"user": "Hi."}, {"assistant": "Hello."}]},
        "plain": {},
    }
    px.run(
        task, "instant/model", contexts=contexts, log_dir=folder, out=None, display="none", transcripts=False
    )


def seconds(folder: str, transcripts: bool) -> float:
    start = time.process_time()
    px.report(folder, out=f"{folder}/{transcripts}", transcripts=transcripts)
    return time.process_time() - start


if __name__ == "__main__":
    for characters in (100_000, 200_000, 400_000):
        with tempfile.TemporaryDirectory() as folder:
            logs_of(40, characters, folder)
            without, whole = seconds(folder, False), seconds(folder, True)
            print(f"{characters // 1000} KB a sample: {whole / without:.2f} times {without:.1f} s")
