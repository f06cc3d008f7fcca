"""Setting a run up: its models, a job for each task, and the trial calls. Nothing is asked before that."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from inspect_ai.model import GenerateConfig, Model

from inspect_parallax.analysis.rules import Rule
from inspect_parallax.analysis.study import ModelEntry
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.errors import InputError
from inspect_parallax.models import local, providers
from inspect_parallax.models.adapting import adapt, go_without_seed
from inspect_parallax.models.calls import check_model, is_local, named_model
from inspect_parallax.models.concurrency import wait_for
from inspect_parallax.running.budget import Budget
from inspect_parallax.running.folders import folder_of, only_run_in
from inspect_parallax.running.inspect_options import InspectOptions
from inspect_parallax.running.jobs import Job
from inspect_parallax.running.model_run import ModelRun
from inspect_parallax.running.named_tasks import NamedTask
from inspect_parallax.running.presets import TaskSelection
from inspect_parallax.running.spending import spending
from inspect_parallax.running.stopping import until_decided
from inspect_parallax.running.trials import gives_probabilities, in_context


@dataclass
class Runner:
    selection: TaskSelection
    log_dir: str
    roles: Mapping[str, Model]
    options: InspectOptions
    rules: Sequence[Rule] = ()
    margin: float = DEFAULT_MARGIN
    max_calls: int | None = None
    folders: list[str] = field(default_factory=list)
    shortfalls: list[str] = field(default_factory=list)
    """A line for each job that still lacks replies or labels."""
    spending: list[str] = field(default_factory=list)
    """For a run that stops by itself: what each task cost, and the calls saved."""

    def run(self, models: Mapping[str, ModelEntry | Model]) -> None:
        for task in self.selection.tasks:
            self.selection.build(task, None, self.roles).panel.names(self.roles.get("grader"))
        cap = self.max_calls // len(models) if self.max_calls else float("inf")
        with ExitStack() as locks:
            prepare = partial(self._prepare, cap=cap, tested=set(models), locks=locks)
            # Models behind an address are all tried first. Those that start here are loaded one at a time.
            ready = {
                name: prepare(name, given) for name, given in models.items() if not _starts_here(name, given)
            }
            for name, given in models.items():
                run = ready.get(name) or prepare(name, given)
                self.shortfalls += run.run()
                self.folders += [job.folder for job in run.jobs if job.logs()]
                if stopping := [job for job in run.jobs if job.task.manifest.plan]:
                    self.spending += spending(stopping, run.budget)
                if run.model is not given and (is_local(run.model) or providers.can_start_server(name)):
                    wait_for(run.model.api.aclose)
                    run.model.api.close()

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
        self, name: str, given: ModelEntry | Model, cap: float, tested: Collection[str], locks: ExitStack
    ) -> ModelRun:
        model, selection = self._load(name, given), self.selection
        if not self.options.sends_seed:
            go_without_seed(model)
        budget = Budget(cap, tested={*tested, str(model)})
        config = model.config.merge(self.options.config) if model is given else self.options.config
        job = partial(self._job, model, name, config)
        either_readout = [
            task
            for task in selection.tasks
            if selection.preset == "quick"
            and task.takes("readout")
            and not {"readout", "reasoning"} & set(selection.given(task))
        ]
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
            one.recover()
        run = ModelRun(model, list(jobs.values()), budget, self.roles, self.options)
        locks.callback(run.book_trials)
        due = run.due()
        for one in due:
            self._check_roles(one)
        with budget.counting():
            self._try_out(
                model, [one for one in run.jobs if one in due or (not self.max_calls and one.unlabelled())]
            )
        return run

    def _check_roles(self, job: Job) -> None:
        """A task's own scorers are not run again, so a second grader would label only some of its replies."""
        for log in job.logs()[-1:] if job.task.manifest.design.own_task else ():
            earlier = log.header.eval.model_dump(include={"model_roles"})["model_roles"] or {}
            if any(
                role not in earlier or earlier[role]["model"] != str(one) for role, one in self.roles.items()
            ):
                raise InputError(
                    f"{job.folder} holds an unfinished run with other roles; use another --log-dir."
                )

    def _try_out(self, model: Model, jobs: Sequence[Job]) -> None:
        asking = [job.task for job in jobs if any(prompt.turns for prompt in job.task.prompts.values())]
        # One trial call for each kind of real one. A reframed task's calls are its own, and get no seed.
        kinds = {(task.config.model_dump_json(), not task.manifest.design.own_task): task for task in asking}
        for (_, seeded), task in kinds.items() if not is_local(model) else ():
            in_context(
                model, self.roles, partial(check_model, model, seeded), task.config.merge(self.options.config)
            )
        for job in jobs:
            if job.task.panel.check:
                in_context(
                    model, self.roles, job.task.preflight.run, job.task.config.merge(self.options.config)
                )

    def _job(self, model: Model, name: str, config: GenerateConfig, named: NamedTask, **defaults: Any) -> Job:
        selection = self.selection
        task = selection.build(named, model, self.roles, **defaults)
        # In Inspect, a task's own model beats the one that the user asked for.
        task.model = None
        if selection.until_decided:
            own = (rule for rule in self.rules if rule.task == task.manifest.design.name)
            rules = [rule for rule in own if rule.selectors.get("model", str(model)) == str(model)]
            until_decided(task, rules, self.margin, self.max_calls)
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
        folder = folder_of(self.log_dir, task, name, model, config, self.options.for_eval)
        return Job(task, model, folder, self.roles.get("grader"))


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
