"""The judge calls that repeated replies save. Usage: python benchmarks/judge_calls.py LOG..."""

import sys

from inspect_ai.log import read_eval_log

from inspect_parallax.answers.status import read_reply


def main(paths: list[str]) -> None:
    for path in paths:
        log = read_eval_log(path, resolve_attachments=True)
        replies = [
            (s.metadata["data"]["request"], read_reply(s.output).text) for s in log.samples if not s.error
        ]
        judged = [exchange for exchange in replies if exchange[1]]
        calls = len(set(judged))
        print(
            f"{log.eval.model}: {calls} calls for {len(judged)} replies, {1 - calls / len(judged):.1%} saved"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
