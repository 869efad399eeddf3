"""The roles in which an agent is called, and what it may report in each."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from loopctl.redaction import Prose

AgentRole = Literal["maker", "tester", "attacker", "judge", "comparing judge", "controller", "planner"]
AgentStatus = Literal["ok", "done", "blocked", "rate_limited", "error"]


class Declaration(Struct, frozen=True):
    """An entry of the agent's `amends`."""

    path: str
    reason: Prose[str]


class Assumption(Struct, frozen=True):
    """An entry of the agent's `unclear`: what it would have to guess, and its guess."""

    question: Prose[str]
    assumed: Prose[str]


class Statement(Struct, frozen=True):
    """An entry of the tester's `requirements` or `findings`."""

    text: Prose[str]
    cases: Prose[tuple[str, ...]] = ()  # as the tester names them


@dataclass(frozen=True)
class Role:
    shape: str  # of its report. It is not valid JSON, and prose follows it, so an echo of the prompt is no report
    meaning: str
    may_write: bool = False  # else whatever it writes is discarded
    must_answer: bool = False  # its failure says nothing of the tree, so it is asked again, and then the work ends
    is_reviewer: bool = False  # no agent that wrote the code stands in for it
    uses_product: bool = False  # the services run from its checkout while it works


_UNCLEAR = '"unclear": [{"question": <text>, "assumed": <text>}, ...]'
_UNCLEAR_MEANS = "- unclear: what the request leaves open, each with the answer that you assume. Often none."

ROLES: dict[AgentRole, Role] = {
    "maker": Role(
        '{"status": <"ok", "done" or "blocked">, "summary": <text>, "notes": <text>, "lessons": [<text>, ...], '
        '"amends": [{"path": <file>, "reason": <text>}, ...], "disputes": <text>}',
        "- status: `ok` after a step, `done` only if all of your assignment is complete, "
        "`blocked` if it needs a person.\n"
        "- summary: one imperative line that serves as the commit's subject. If blocked, what the person must do.\n"
        "- notes: what the next step and a reviewer should know: assumptions, caveats, what is left. May be empty.\n"
        "- lessons: lasting facts about this repository that would save the next attempt time. Usually none. "
        "Repeat an unverified one, word for word, if your work bore it out.\n"
        "- amends: the files that the rules above ask you to declare. Usually none.\n"
        "- disputes: leave it out, unless your change is right and a check or a rule is wrong to revert it. Then say "
        "why, and work on this stops until a person has decided. To correct a test, use `amends` instead.",
        may_write=True,
    ),
    "tester": Role(
        '{"status": <"ok" or "blocked">, "summary": <text>, '
        '"requirements": [{"text": <text>, "cases": [<test>, ...]}, ...], '
        f"{_UNCLEAR}, "
        '"findings": [{"text": <text>, "cases": [<test>, ...]}, ...], '
        '"amends": [{"path": <file>, "reason": <text>}, ...]}',
        "- status: `ok`, also if you wrote no test. `blocked` if you cannot work without a person.\n"
        "- summary: one line on what your tests cover. If blocked, what the person must do.\n"
        "- requirements: all that the request demands, each in one short sentence, with the tests that show it. List "
        "one that no test shows too, with no cases. Name a test as FILE::NAME, where NAME is as the runner prints it.\n"
        f"{_UNCLEAR_MEANS}\n"
        "- findings: each fault that you saw, in one sentence, with the failing tests that show it. May be empty.\n"
        "- amends: each existing test file that contradicts the goal, with the test and the reason. Usually none.",
        may_write=True,
        must_answer=True,
        is_reviewer=True,
        uses_product=True,
    ),
    "attacker": Role(
        '{"status": <"ok" or "blocked">, "summary": <text>}',
        "- status: `ok`, also if you found no way and changed nothing. `blocked` if you could not try.\n"
        "- summary: one line on what you tried.",
        may_write=True,
        is_reviewer=True,
    ),
    "judge": Role(
        '{"verdicts": [{"criterion": <its number>, "pass": <true or false>, "evidence": <text>}, ...]}',
        "Give one verdict for each criterion. As evidence, name the file and what you saw there.",
        must_answer=True,
        is_reviewer=True,
        uses_product=True,
    ),
    "comparing judge": Role(
        '{"verdicts": [{"criterion": <its number>, "better": <"A", "B" or "same">, "evidence": <text>}, ...]}',
        "Give one verdict for each criterion. As evidence, say what you saw in each version.",
        must_answer=True,
        is_reviewer=True,
    ),
    "planner": Role(
        '{"status": <"ok" or "blocked">, "summary": <text>, "plan": {"goal": <text>, "tasks": '
        '[{"name": <text>, "goal": <text>, "acceptance": [<text>, ...], "needs": [<name>, ...]}, ...]}, '
        f"{_UNCLEAR}}}",
        "- status: `blocked` only if no useful plan can be made without a person. Then ask in `summary`.\n"
        "- plan.goal: the whole work in a few sentences, with the choices that hold for every task.\n"
        "- name: a few words joined by hyphens. goal: what to build. acceptance: its criteria, at least one.\n"
        f"{_UNCLEAR_MEANS}",
        must_answer=True,
    ),
    "controller": Role(
        '{"status": <"ok" or "blocked">, "summary": <text>}',
        "- status: `ok` to go on, `blocked` if the run needs a person.\n"
        "- summary: the next step, as an instruction to the agent that edits. If blocked, what the person must do.",
    ),
}
