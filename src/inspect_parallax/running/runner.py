"""Setting a run up: its models, a job for each task, and the trial calls. Nothing is asked before that."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from inspect_ai.model import GenerateConfig, Model

from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.study import ModelEntry
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.models import local, providers
from inspect_parallax.models.adapting import adapt, go_without_seed
from inspect_parallax.models.calls import check_model, is_local, named_model
from inspect_parallax.models.concurrency import wait_for
from inspect_parallax.options import several
from inspect_parallax.output import check_writable
from inspect_parallax.reporting.terminal import say
from inspect_parallax.running.budget import Budget, Caps
from inspect_parallax.running.explaining.task import Explaining
from inspect_parallax.running.folders import folder_of, identity, only_run_in
from inspect_parallax.running.inspect_options import InspectOptions
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.model_run import ModelRun
from inspect_parallax.running.named_tasks import NamedTask
from inspect_parallax.running.origins import Origin, label_origins, provider_changes
from inspect_parallax.running.presets import TaskSelection
from inspect_parallax.running.prices import check_prices
from inspect_parallax.running.reframed.order import orders_kept_in
from inspect_parallax.running.reuse import Reuse, nothing_to_reuse
from inspect_parallax.running.scheduler import Ending
from inspect_parallax.running.spending import spending
from inspect_parallax.running.stopping import until_decided
from inspect_parallax.running.trials import gives_probabilities, in_context, try_out


@dataclass
class Runner:
    selection: TaskSelection
    log_dir: str
    roles: Mapping[str, Model]
    options: InspectOptions
    rules: Sequence[Rule] = ()
    margin: float = DEFAULT_MARGIN
    caps: Caps = Caps()
    reuse: bool | None = None
    """True for --reuse, and False for --fresh."""
    explaining: Explaining | None = None
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    logs: list[str] = field(default_factory=list)
    shortfalls: list[str] = field(default_factory=list)
    """A line for each job that still lacks replies or labels."""
    spending: list[str] = field(default_factory=list)
    """What each task cost, for a run that stops by itself or has prices."""

    def run(self, models: Mapping[str, ModelEntry | Model]) -> None:
        self._check(models)
        reuse = Reuse(
            self.reuse, digest(sorted(models), sorted(t.name for t in self.selection.tasks)), self.caps
        )
        jobs: list[Job] = []
        with ExitStack() as locks:
            locks.enter_context(orders_kept_in(self.log_dir))
            prepare = partial(self._prepare, models=models, reuse=reuse, locks=locks)
            # Models behind an address are all tried first. Those that start here are loaded one at a time.
            ready = {name: prepare(name) for name, given in models.items() if not _starts_here(name, given)}
            for run in ready.values():
                self._try_out(run)
            for name, given in models.items():
                run = ready.get(name) or self._try_out(prepare(name))
                for job in (job for one in (run, *ready.values()) for job in one.jobs if job not in jobs):
                    reuse.mark(job)
                    jobs.append(job)
                self.shortfalls += run.run()
                self.logs += [log.location for job in run.jobs for log in job.logs()]
                self.spending += spending(run.jobs, run.budget, run.taken_over)
                if run.model is not given and (is_local(run.model) or providers.can_start_server(name)):
                    wait_for(run.model.api.aclose)
                    run.model.api.close()
            is_capped = any(job.ending == Ending.CAPPED for job in jobs)
            for job in jobs if not self.shortfalls else ():
                reuse.mark(job, at_the_cap=True) if is_capped else reuse.unmark(job)

    def _check(self, models: Iterable[str]) -> None:
        """What can be found wrong before a model is loaded."""
        check_writable(self.log_dir)
        called: list[Model | str] = [*models, *self.roles.values()]
        for task in (self.selection.build(task, None, self.roles) for task in self.selection.tasks):
            grader, conditions = self.roles.get("grader"), task.manifest.design.conditions
            task.panel.names(grader)
            called += [model for name in conditions for model in task.panel.consulted(name, grader)]
            called += task.unwritten
            called += [model for role in (task.model_roles or {}).values() for model in several(role)]
        if self.caps.cost:
            check_prices(called)

    def _load(self, name: str, given: ModelEntry | Model) -> Model:
        if isinstance(given, Model):
            return adapt(given)
        arguments, config = given.args, self.options.config
        if name.startswith("hf/"):
            # This provider seeds once, when it loads.
            config = GenerateConfig(seed=self.selection.options.get("seed", 0)).merge(config)
            arguments = local.local_arguments(arguments)
        return named_model(name, config=config, base_url=_address(name, given), memoize=False, **arguments)

    def _prepare(
        self, name: str, models: Mapping[str, ModelEntry | Model], reuse: Reuse, locks: ExitStack
    ) -> ModelRun:
        given = models[name]
        model, selection = self._load(name, given), self.selection
        if not self.options.sends_seed:
            go_without_seed(model)
        calls, cost = self.caps.calls, self.caps.cost
        budget = Budget(
            calls // len(models) if calls else math.inf,
            cost / len(models) if cost else math.inf,
            {*models, str(model)},
            is_priced=bool(cost) or self.options.has_prices,
        )
        config = model.config.merge(self.options.config) if model is given else self.options.config
        job = partial(self._job, model, name, config)
        either_readout = [
            task
            for task in selection.tasks
            if selection.preset == "quick"
            and task.takes("readout")
            and not {"readout", "reasoning"} & set(selection.given(task))
        ]
        with budget.counting():  # Building a task may have paraphrases written.
            jobs = {task: job(task) for task in selection.tasks}
        cheaper = {task: job(task, readout="probability") for task in either_readout}
        # An earlier run has already found out whether the provider gives probabilities.
        with budget.counting():
            if any(candidate.logs() for candidate in cheaper.values()) or (
                cheaper
                and not any(jobs[task].logs() for task in either_readout)
                and in_context(model, self.roles, partial(_probe, model))
            ):
                jobs |= cheaper
        for one in {one.folder: one for one in jobs.values()}.values():
            locks.enter_context(only_run_in(one.folder))
            _tell(one, reuse.choose(one))
        run = ModelRun(model, list(jobs.values()), budget, self.roles, self.options, self.started)
        locks.callback(run.book_trials)
        return run

    def _try_out(self, run: ModelRun) -> ModelRun:
        """The trial calls. They also show whether the provider still serves what earlier logs came from."""
        model, due, config = run.model, run.due(), self.options.config
        tasks = [job.task for job in run.jobs if job in due or job.logs()]
        try:
            with run.budget.counting():
                try_out(model, self.roles, tasks, config)
                for task in (task for task in tasks if task.panel.check):
                    in_context(model, self.roles, task.preflight.run, task.config.merge(config))
        except InputError:
            if due or not run.budget.refused:
                raise
            say(f"The cap leaves no call to check that {model} is still the same model.")
        for job in run.jobs:
            if changes := provider_changes(model, job.logs()):
                run.start_afresh(job)
                _tell(job, nothing_to_reuse(changes))
            job.task.preflight.label_origins = label_origins(job.task, self.roles)
        return run

    def _job(self, model: Model, name: str, config: GenerateConfig, named: NamedTask, **defaults: Any) -> Job:
        selection = self.selection
        task = selection.build(named, model, self.roles, **defaults)
        # In Inspect, a task's own model beats the one that the user asked for.
        task.model = None
        if self.explaining:
            self.explaining.lay_out(task, self.margin, self.caps)
        elif selection.until_decided:
            own = (rule for rule in self.rules if rule.task == task.manifest.design.name)
            rules = [rule for rule in own if rule.selectors.get("model", str(model)) == str(model)]
            until_decided(task, rules, self.margin, self.caps.calls, self.caps.cost)
        if (
            selection.preset == "quick"
            and local.answers_at_once(model)
            and not selection.given(named).get("reasoning")
        ):
            task.config = task.config.merge(
                GenerateConfig(max_tokens=named.benchmark.short_reply if named.benchmark else None)
            )
        if local.is_on_cpu(model):
            is_watched = task.manifest.plan and task.manifest.settings.get("readout") == "probability"
            batch = local.READOUT_BATCH if is_watched else local.CPU_BATCH
            task.config = task.config.merge(GenerateConfig(max_connections=batch))
        if providers.takes_raw_text(model) and task.config.max_tokens is None:
            # As a setting of the task's, it keeps these replies apart from any that had one token.
            task.config = task.config.merge(GenerateConfig(max_tokens=providers.BASE_REPLY_TOKENS))
        design = identity(task, name, model, config, self.options.for_eval)
        origin = Origin.of(task, design, self.roles, self.options.for_eval)
        return Job(
            task, model, folder_of(self.log_dir, task, model, design), self.roles.get("grader"), origin
        )


def _tell(job: Job, text: str) -> None:
    if text:
        say(f"{job.name} on {job.model}: {text}")


def _address(name: str, entry: ModelEntry) -> str | None:
    """A vLLM or SGLang server in the environment is as much a part of the design as --model-base-url."""
    return entry.base_url or (None if "port" in entry.args else providers.named_server(name))


def _starts_here(name: str, given: ModelEntry | Model) -> bool:
    is_own = name.startswith("hf/") or providers.can_start_server(name)
    return is_own and isinstance(given, ModelEntry) and _address(name, given) is None


def role_model(spec: Any) -> Model:
    """A role is a model, its name, or a mapping of `model` and its generation settings."""
    if not isinstance(spec, Mapping):
        return adapt(spec) if isinstance(spec, Model) else named_model(str(spec))
    settings = {key: value for key, value in spec.items() if key in GenerateConfig.model_fields}
    others = {key: value for key, value in spec.items() if key not in (*settings, "model", "model_args")}
    return named_model(
        str(spec.get("model")), config=GenerateConfig(**settings), **others, **spec.get("model_args", {})
    )


async def _probe(model: Model) -> bool:
    await check_model(model)
    return await gives_probabilities(model)
