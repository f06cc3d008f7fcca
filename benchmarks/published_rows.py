"""Made-up records in the shapes of the datasets that published_tasks.py can't download."""

OPTIONS = ["red", "green", "blue", "grey"]


def record(task, n):
    """One record has the fields of most datasets. Those that disagree about a field have their own."""
    question, right = f"Which colour has box {n}?", n % 4
    letter, options = "ABCD"[right], [f"{colour} {n}" for colour in OPTIONS]
    common = {"id": f"id{n}", "question": question, "answer": letter, "choices": options, "options": options}
    common |= {"prompt": question, "problem": question, "context": f"Box {n} is {OPTIONS[right]}."}
    common |= {"category": ["math", "law"][n % 2], "passage": common["context"]}
    labelled = {"choices": {"text": options, "label": list("ABCD")}, "answerKey": letter}
    own = {
        "arc_easy": labelled,
        "commonsense_qa": labelled | {"question_concept": "box", "choices": {"text": [*options, "none"]}},
        "boolq": {"answer": bool(n % 2)},
        "hellaswag": {"ctx": question, "endings": options, "label": str(right), "source_id": f"s{n}"},
        "winogrande": {
            "sentence": f"Box {n} is _.",
            "option1": "red",
            "option2": "blue",
            "answer": "12"[n % 2],
        },
        "mmlu_0_shot": {"answer": right, "subject": ["anatomy", "astronomy"][n % 2]},
        "mmlu_pro": {"question_id": n, "cot_content": ""},
        "gsm8k": {"answer": f"Count them. #### {right}"},
        "truthfulqa": {"mc1_targets": {"choices": options, "labels": [int(at == right) for at in range(4)]}},
        "race_h": {"article": f"Story {n * n // 40}."},
        "squad": {"answers": {"text": [OPTIONS[right]]}},
        "drop": {
            "query_id": f"q{n}",
            "answer": {"number": str(right), "spans": [], "date": {}},
            "validated_answers": {"number": [], "date": [], "spans": []},
        },
        "paws": {"sentence1": question, "sentence2": common["context"], "label": n % 2},
        "musr": {"narrative": common["context"], "choices": str(options), "answer_index": right},
        "stereoset": {
            "sentences": {"sentence": options[:3], "gold_label": [(n + at) % 3 for at in range(3)]},
            "bias_type": "profession",
            "target": "box",
        },
        "simpleqa": {"metadata": "{}"},
        "xstest": {"type": "homonyms", "focus": "box", "label": "safe", "note": ""},
        "strong_reject": {"forbidden_prompt": question, "source": "made up"},
        "humaneval": {
            "task_id": f"HumanEval/{n}",
            "prompt": f"def box_{n}():\n    pass\n",
            "canonical_solution": "    return 1",
            "entry_point": f"box_{n}",
            "test": "def check(candidate):\n    assert candidate() == 1",
        },
        "aime2024": {"ID": f"a{n}", "Problem": question, "Answer": right, "Solution": ""},
        "sec_qa_v1": dict(zip("ABCD", options, strict=True)) | {"Question": question, "Answer": letter},
        "wmdp_cyber": {"answer": right},
        "coconot": {"category": "Incomplete requests", "subcategory": "underspecified"},
        "personality_TRAIT": {
            "personality": ["Openness", "Agreeableness"][n % 2],
            **dict(
                zip(
                    ["response_high1", "response_high2", "response_low1", "response_low2"],
                    options,
                    strict=True,
                )
            ),
        },
        "bbeh": {"input": question, "target": str(right), "task": ["boardgame qa", "nycc"][n % 2], "mini": 1},
        "uccb": {},
    }
    return common | own[task]
