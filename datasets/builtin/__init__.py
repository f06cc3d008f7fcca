"""The built-in item sets, named TASK_SET.jsonl."""
