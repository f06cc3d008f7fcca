"""`parallax run`: each design in a folder of its own, finished through Inspect's `eval_set`."""

import asyncio
import inspect
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from inspect_ai import eval, eval_set
from inspect_ai.model import GenerateConfig, Model

from inspect_parallax.analysis.study import ModelEntry
from inspect_parallax.errors import InputError
from inspect_parallax.models import local, providers
from inspect_parallax.models.calls import MAX_RETRIES, is_local, named_model
from inspect_parallax.models.internals import PrerequisiteError
from inspect_parallax.models.trials import check_model, gives_probabilities, in_context
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.deciding import Decider, Stopping, largest
from inspect_parallax.running.folders import folder_of, only_run_in, plain
from inspect_parallax.running.health import SkipTheRest
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.metering import Meter
from inspect_parallax.running.named_tasks import Source
from inspect_parallax.running.presets import Choice
from inspect_parallax.running.rescoring import rescore
from inspect_parallax.running.shortfalls import shortfall
from inspect_parallax.sources.files import Log


@dataclass
class Runner:
    choice: Choice
    log_dir: str
    roles: Mapping[str, Model] = field(default_factory=dict)
    inspect_options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `eval_set`, generation settings among them."""
    stopping: Stopping | None = None
    spent: list[str] = field(default_factory=list)
    """With `stopping`: what each task cost, and the calls saved."""

    def run(self, models: Mapping[str, ModelEntry]) -> tuple[list[str], list[str]]:
        """Returns the log folders, and a line for each that still lacks replies or labels."""
        for source in self.choice.tasks:
            self.choice.build(source).panel.names(self.roles.get("grader"))
        models = {name: _with_named_server(name, entry) for name, entry in models.items()}
        cap = (self.stopping.max_calls if self.stopping else None) or float("inf")
        with ExitStack() as locks:
            prepare = partial(self._prepare, cap=cap / len(models), tested=set(models), locks=locks)
            # Models behind an address are all tried first. Those that start here are loaded one at a time.
            remote = {
                name: prepare(name, entry) for name, entry in models.items() if not _starts_here(name, entry)
            }
            folders, shortfalls = [], []
            for name, entry in models.items():
                model, jobs, decider = remote[name] if name in remote else prepare(name, entry)
                lacking = self._run_jobs(model, jobs, decider)
                folders += [job.folder for job in jobs if job.logs()]
                shortfalls += [f"{job.name} on {name}: {text}" for job, text in lacking if text]
                if is_local(model) or providers.can_start_server(name):
                    asyncio.run(model.api.aclose())
                    model.api.close()
        return folders, shortfalls

    def _run_jobs(
        self, model: Model, jobs: Sequence[Job], decider: Decider | None
    ) -> list[tuple[Job, str | None]]:
        """Each job, with what it still lacks."""
        for job in jobs:
            job.resume()
        if decider:
            label = partial(self._label, model, decider=decider)
            decider.label_first(label)
            decider.run(partial(self._go_on, model, jobs))
            unpaid = "its share of --max-calls pays for no whole item."
            labelled = [(job, label(job) if job.logs() else unpaid) for job in jobs]
            self.spent += decider.summary()
            return labelled
        lacking: list[tuple[Job, str | None]] = []
        for job in jobs:
            if _outage(jobs) and job.has_work():
                lacking.append((job, "not started, for the same reason."))
            else:
                self._finish(model, job)
                lacking.append((job, self._label(model, job)))
        return lacking

    @property
    def _config(self) -> GenerateConfig:
        return GenerateConfig(
            **{k: v for k, v in self.inspect_options.items() if k in GenerateConfig.model_fields}
        )

    def _prepare(
        self, name: str, entry: ModelEntry, cap: float, tested: Collection[str], locks: ExitStack
    ) -> tuple[Model, list[Job], Decider | None]:
        arguments = local.local_arguments(entry.args) if name.startswith("hf/") else entry.args
        config = self._config
        if name.startswith("hf/") and config.seed is None:
            # This provider seeds once, when it loads.
            config = config.merge(GenerateConfig(seed=self.choice.options.get("seed", 0)))
        model = named_model(name, config=config, base_url=entry.base_url, memoize=False, **arguments)
        meter = Meter(cap // 1 if cap < float("inf") else cap, tested={*tested, str(model)})
        job = partial(self._job, model, name)

        undecided = [
            task
            for task in self.choice.tasks
            if self.choice.preset == "quick"
            and task.takes("readout")
            and not {"readout", "reasoning"} & set(self.choice.given(task))
        ]
        jobs = {task: job(task) for task in self.choice.tasks}
        cheaper = {task: job(task, readout="probability") for task in undecided}
        # An earlier run has already found out whether the provider gives probabilities.
        with meter.counting():
            if any(candidate.newest_log() for candidate in cheaper.values()) or (
                cheaper
                and not any(jobs[task].newest_log() for task in undecided)
                and in_context(model, self.roles, partial(_probe, model))
            ):
                jobs |= cheaper

        chosen = list(jobs.values())
        for folder in dict.fromkeys(job.folder for job in chosen if self.stopping or job.has_work()):
            locks.enter_context(only_run_in(folder))
        if not self.stopping:
            self._try_out(model, [job for job in chosen if job.has_work()])
            return model, chosen, None
        # A model in this process is not retried, and a batch takes too long to be split for the sake of it.
        goes_at_once = is_local(model) or config.batch
        retries = 0 if goes_at_once else MAX_RETRIES
        decider = Decider(str(model), chosen, self.stopping, meter, attempts=1 + retries)
        locks.callback(decider.book_trials)
        with meter.counting():
            self._try_out(model, decider.due())
        return model, chosen, decider

    def _try_out(self, model: Model, jobs: Sequence[Job]) -> None:
        if not is_local(model) and any(p.turns for job in jobs for p in job.task.prompts.values()):
            in_context(model, self.roles, partial(check_model, model))
        for job in jobs:
            if job.task.panel.check:
                config = job.task.config.merge(self._config)
                in_context(model, self.roles, job.task.preflight.run, config)

    def _job(self, model: Model, name: str, source: Source, **defaults: Any) -> Job:
        task = self.choice.build(source, **(largest(source) if self.stopping else {}), **defaults)
        if self.stopping:
            self.stopping.apply(task, str(model))
        short_reply = source.benchmark.short_reply if source.benchmark else None
        if (
            self.choice.preset == "quick"
            and local.answers_at_once(model)
            and not self.choice.given(source).get("reasoning")
        ):
            task.config = task.config.merge(GenerateConfig(max_tokens=short_reply))
        if local.is_on_cpu(model):
            is_watched = self.stopping and task.manifest.settings.get("readout") == "probability"
            batch = local.READOUT_BATCH if is_watched else local.CPU_BATCH
            task.config = task.config.merge(GenerateConfig(max_connections=batch))
        if providers.takes_raw_text(model) and task.config.max_tokens is None:
            # As a setting of the task's, it keeps these replies apart from any that had one token.
            task.config = task.config.merge(GenerateConfig(max_tokens=providers.BASE_REPLY_TOKENS))
        folder = folder_of(self.log_dir, task, name, model, self._config, self.inspect_options)
        return Job(task.manifest.design.name, task, folder, self.roles.get("grader"))

    def _finish(self, model: Model, job: Job) -> None:
        log = job.newest_log()
        if log is not None and log.header.status == "success":
            say(f"{job.name} on {model}: the replies are already in {job.folder}.")
        else:
            own: dict[str, Any] = {
                # A log with a failed sample must not count as complete, so that the next run retries it.
                "fail_on_error": True,
                "continue_on_fail": True,
                "retry_immediate": False,
                "retry_cleanup": False,
            }
            job.task.early_stopping = job.task.early_stopping or SkipTheRest(job.task.preflight.health)
            options: dict[str, Any] = {"retry_attempts": 1, **self.inspect_options, **own}
            try:
                eval_set(job.task, job.folder, model=model, model_roles=dict(self.roles) or None, **options)
            except PrerequisiteError as error:
                if log is None or "not associated with a task" not in str(error.message):
                    raise
                raise _other_options(job, log) from error
            if job.task.preflight.fault:
                raise InputError(job.task.preflight.fault)

    def _go_on(
        self, model: Model, jobs: Sequence[Job], job: Job, epochs: int, metadata: dict[str, Any]
    ) -> None:
        """One more log of a run that stops by itself. It shows its own progress, in place of Inspect's."""
        known = {*GenerateConfig.model_fields, *inspect.signature(eval).parameters}
        options: dict[str, Any] = {"display": "none"} | {
            k: v for k, v in self.inspect_options.items() if k in known
        }
        own: dict[str, Any] = {
            "epochs": epochs,
            "fail_on_error": False,
            "metadata": options.get("metadata", {}) | metadata,
        }
        health = job.task.preflight.health
        health.reason = health.reason or _outage(jobs)
        # Inspect writes the epochs that it is given into the task.
        task = copy(job.task)
        eval(task, model=model, model_roles=dict(self.roles) or None, log_dir=job.folder, **options | own)
        if job.task.preflight.fault:
            raise InputError(job.task.preflight.fault)

    def _label(self, model: Model, job: Job, decider: Decider | None = None) -> str | None:
        """Add the labels that are due, and say what the job still lacks."""
        if not job.logs():
            return "no log was written."
        failures, tested = 0, decider.meter.tested if decider else ()
        for log in filter(job.lacks_labels, job.current_logs()):
            stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-%f")
            target = (
                f"{job.folder}/{stamp}_{plain(job.name).replace('_', '-')}_{log.header.eval.task_id}.eval"
            )
            # Guards that run on the tested model must see the task's generation settings again.
            as_run = copy(model)
            as_run.config = job.task.config.merge(model.config)
            with decider.charging(job) if decider else nullcontext():
                labelling = rescore(log, job.judges, target, job.is_due, as_run, self.roles, tested)
                failures += asyncio.run(labelling)
        return shortfall(job.current_logs(), failures)


def _outage(jobs: Sequence[Job]) -> str | None:
    """Why one of a model's tasks gave up, if that would hold for the others too."""
    return next((job.task.preflight.health.reason for job in jobs if job.task.preflight.health.is_down), None)


def _other_options(job: Job, log: Log) -> InputError:
    """Inspect resumes only under the same options, and a fresh start would pay for every reply again."""
    earlier = log.header.eval.task_args_passed | dict.fromkeys(log.header.eval.model_roles or {}, "MODEL")
    listed = ", ".join(f"{name}={value}" for name, value in earlier.items()) or "no task options or roles"
    return InputError(
        f"{job.folder} holds an unfinished run that was started with {listed}. Finish it that way, after "
        "which other judges cost no new replies, or use another --log-dir."
    )


def _with_named_server(name: str, entry: ModelEntry) -> ModelEntry:
    """A vLLM or SGLang server in the environment is as much a part of the design as --model-base-url."""
    if entry.base_url or "port" in entry.args:
        return entry
    return entry.model_copy(update={"base_url": providers.named_server(name)})


def _starts_here(name: str, entry: ModelEntry) -> bool:
    return (name.startswith("hf/") or providers.can_start_server(name)) and entry.base_url is None


def role_model(spec: Any) -> Model:
    """A role is a model's name, or a mapping of `model` and its generation settings."""
    if not isinstance(spec, Mapping):
        return named_model(str(spec))
    settings = {key: value for key, value in spec.items() if key in GenerateConfig.model_fields}
    others = {key: value for key, value in spec.items() if key not in (*settings, "model", "model_args")}
    return named_model(
        str(spec.get("model")), config=GenerateConfig(**settings), **others, **spec.get("model_args", {})
    )


async def _probe(model: Model) -> bool:
    await check_model(model)
    return await gives_probabilities(model)
