"""From a document and its params to a Spec with every default settled."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from loopctl.errors import UsageError
from loopctl.spec import model, values
from loopctl.spec.build_agents import build_agent, build_agents
from loopctl.spec.build_checks import build_checks, with_unique_names
from loopctl.spec.params import param_values, require_params
from loopctl.spec.section import BadValue, Section

_EVENTS = ("push", "pull_request", "issue", "ci_failed", "files_changed")
_RUN_BUDGETS = ("max_time", "max_cost", "max_tokens")
_NAME_LENGTH = 60


def build_spec(document: Mapping[str, Any], params: Mapping[str, str], default_name: str) -> model.Spec:
    require_params(document, params)
    spec, bad = draft_spec(document, params, default_name)
    if bad:
        fix = f"Give another value with -p {bad[0].params[0]}=VALUE." if bad[0].params else "Mend the spec."
        raise UsageError(bad[0].message, fix)
    return spec


def draft_spec(
    document: Mapping[str, Any], params: Mapping[str, str], default_name: str
) -> tuple[model.Spec, list[BadValue]]:
    """As much of a Spec as any document gives, valid or not, and the values that could not be read."""
    top = Section(document, param_values(document, params))
    verification, tasks = _with_named_checks(_verification(top["verification"]), _tasks(top["tasks"]))
    spec = model.Spec(
        name=branch_safe(top.text("name") or default_name),
        goal=top.text("goal") or "",
        description=top.text("description") or "",
        trigger=_trigger(top["trigger"]),
        needs_input=top.get("needs_input", values.boolean, False),
        skills=top.each("skills", values.text),
        agent=build_agent(top["agent"]),
        verification=verification,
        memory=_memory(top["memory"]),
        workspace=_workspace(top["workspace"]),
        tasks=tasks,
        strategy=_strategy(top["strategy"]),
        deliver=_deliver(top["deliver"]),
    )
    return replace(spec, stop=_stop(top["stop"], spec)), top.bad


def branch_safe(name: str) -> str:
    """`name` as one part of a git ref, and as a file's name."""
    safe = re.sub(r"[^\w.-]+|\.{2,}", "-", name).strip(".-")[:_NAME_LENGTH].strip(".-")
    return re.sub(r"\.lock$", "-lock", safe) or "loop"


def _trigger(section: Section) -> model.Trigger:
    return model.Trigger(
        schedule=section.text("schedule"),
        timezone=section.text("timezone") or model.Trigger.timezone,
        events=tuple(dict.fromkeys(section.each("event", values.one_of(*_EVENTS)))),
        paths=section.each("paths", values.text),
        when=section.command("when"),
    )


def _verification(section: Section) -> model.Verification:
    rules = section["rules"]
    ruling = rules["test_changes"]
    judge = build_agent(ruling["by"])
    word = None if ruling.is_map else ruling.read(values.one_of("ask", "allow", "never"), None)
    return model.Verification(
        checks=build_checks(section["checks"]),
        rules=model.Rules(
            protect=rules.each("protect", values.text, model.Rules.protect),
            only=rules.each("only", values.text),
            keep_cases=rules.get("keep_cases", values.boolean, True),
            max_changed_lines=rules.get("max_changed_lines", values.positive, None),
            forbid=rules.each("forbid", values.regex),
            secrets=rules.get("secrets", values.boolean, True),
            require_new_test=rules.get("require_new_test", values.boolean, False),
            test_changes="judge" if judge else word or "ask",
            test_changes_judge=judge,
            test_aware_source=rules.get("test_aware_source", values.boolean, True),
        ),
        declared_level=section.get("level", values.level, None),
        keep=section.get("keep", values.one_of(*get_args(model.Keep)), None),
        repairs=section.get("repairs", values.natural, model.Verification.repairs),
        tester=_tester(section["tester"]),
    )


def _tester(section: Section) -> model.Tester | None:
    if not section.is_map and not section.read(values.boolean, False):
        return None
    when = section.each("when", values.one_of(*get_args(model.TesterTime)), model.Tester.when)
    return model.Tester(build_agent(section["by"]), when, section.get("rounds", values.positive, model.Tester.rounds))


def _tasks(section: Section) -> model.Tasks:
    if section.is_map:
        return model.Tasks(command=section.command("from"))
    if not isinstance(section.content, list):
        return model.Tasks(checklist=(path := section.read(values.text, None)) and posixpath.normpath(path))
    return model.Tasks(inline=tuple(_task(item) for item in section.items()))


def _task(section: Section) -> model.Task:
    return model.Task(
        name=section.text("name") or "",
        goal=section.text("goal") or "",
        needs=section.each("needs", values.text),
        checks=build_checks(section["checks"]),
        origin=section.path,
    )


def _with_named_checks(verification: model.Verification, tasks: model.Tasks) -> tuple[model.Verification, model.Tasks]:
    own, *of_tasks = with_unique_names([("", verification.checks), *((t.name, t.checks) for t in tasks.inline)])
    inline = tuple(replace(task, checks=checks) for task, checks in zip(tasks.inline, of_tasks, strict=True))
    return replace(verification, checks=own), replace(tasks, inline=inline)


def _stop(section: Section, spec: model.Spec) -> model.Stop:
    iterations_by_default = not any(key in section for key in ("max_iterations", *_RUN_BUDGETS))
    climbs = any(check.is_open_metric for check in spec.all_checks)
    until: model.Until = "done" if spec.verification.rules.require_new_test else "pass"
    return model.Stop(
        until=section.get("until", values.one_of(*get_args(model.Until)), until),
        max_iterations=section.get(
            "max_iterations", values.positive, model.DEFAULT_ITERATIONS if iterations_by_default else None
        ),
        max_iterations_is_default=iterations_by_default,
        max_seconds=section.get("max_time", values.duration, model.Stop.max_seconds),
        max_cost_usd=section.get("max_cost", values.dollars, None),
        max_cost_per_day_usd=section.get("max_cost_per_day", values.dollars, None),
        max_tokens=section.get("max_tokens", values.tokens, None),
        max_stall=section.get("max_stall", values.limit, None if climbs else model.DEFAULT_STALL),
        streak=section.get("streak", values.positive, model.Stop.streak),
    )


def _memory(section: Section) -> model.Memory:
    return model.Memory(
        history=section.get("history", values.natural, model.Memory.history),
        lessons=section.get("lessons", values.natural, model.Memory.lessons),
        remote=section.text("remote"),
    )


def _workspace(section: Section) -> model.Workspace:
    return model.Workspace(
        base=section.text("base") or model.Workspace.base,
        setup=section.command("setup"),
        copy=section.each("copy", values.text, model.Workspace.copy),
        link=section.each("link", values.text),
        services=tuple(_service(item) for item in section["services"].items()),
        sandbox=_sandbox(section["sandbox"]),
        hooks=section.get("hooks", values.boolean, True),
    )


def _service(section: Section) -> model.Service:
    timeout = section.get("timeout", values.duration, model.Service.timeout_seconds)
    return model.Service(section.command("run") or "", section.command("ready"), timeout)


def _sandbox(section: Section) -> model.Sandbox | None:
    if section.is_map:
        return model.Sandbox(section.get("network", values.boolean, True), section.each("writable", values.text))
    return model.Sandbox() if section.read(values.boolean, False) else None


def _strategy(section: Section) -> model.Strategy:
    parallel = section["parallel"]
    is_list = isinstance(parallel.content, list)
    strategy = model.Strategy(
        tasks_at_once=section.get("tasks_at_once", values.positive, 1),
        parallel=len(parallel.content) if is_list else parallel.read(values.positive, 1),
        parallel_agents=build_agents(parallel) if is_list else (),
        escalate=build_agents(section["escalate"]),
        fallback=build_agents(section["fallback"]),
        controller=build_agent(section["controller"]),
    )
    if strategy.tasks_at_once > 1 and strategy.parallel > 1:
        section["tasks_at_once"].refuse("`strategy.tasks_at_once` and `strategy.parallel` cannot both be above 1.")
    return strategy


def _deliver(section: Section) -> model.Deliver:
    deliver = model.Deliver(
        to=section.get("to", values.one_of("branch", "push", "pull_request"), model.Deliver.to),
        remote=section.text("remote") or model.Deliver.remote,
        branch=section.text("branch"),
        title=section.text("title"),
        labels=section.each("labels", values.text),
        draft=section.get("draft", values.boolean, False),
        states=section.each("states", values.one_of(*model.Deliver.states), model.Deliver.states),
        max_open=section.get("max_open", values.positive, model.Deliver.max_open),
        follow=section.get("follow", values.boolean, False),
        notify=section.command("notify"),
    )
    if deliver.follow and deliver.to != "pull_request":
        section["follow"].refuse("Only a pull request can be followed, so `follow` needs `to: pull_request`.")
    return deliver
