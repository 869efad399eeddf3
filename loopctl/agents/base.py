"""What the loop asks of an agent, and what it gets back."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopctl.agents.roles import ROLES, AgentRole, AgentStatus, Assumption, Declaration, Statement
from loopctl.checks.base import CriterionVerdict
from loopctl.spec.model import AgentSpec
from loopctl.system.shell import Shell


def encoded(picture: Path) -> tuple[str, str]:
    """Its media type, and its bytes in base 64."""
    return f"image/{picture.suffix[1:]}", b64encode(picture.read_bytes()).decode()


@dataclass(frozen=True)
class Call:
    role: AgentRole
    prompt: str
    shell: Shell  # in the checkout, with LOOP_RUN, LOOP_ITERATION and LOOP_ROLE set
    scratch: Path  # an empty folder outside the checkout, writable inside the sandbox too
    transcript: Path
    timeout_seconds: float
    cost_left_usd: float | None = None
    tokens_left: int | None = None
    on_activity: Callable[[str], None] = lambda _: None  # one line on what the agent is doing now
    pictures: tuple[Path, ...] = ()  # alone in a folder of `scratch`, with plain names that end in their media subtype
    has_product: bool = False  # the services are running for it

    @property
    def may_run(self) -> bool:
        """A reader needs a shell to use the product."""
        return self.may_write or self.has_product

    @property
    def may_write(self) -> bool:
        return ROLES[self.role].may_write


@dataclass(frozen=True)
class Reply:
    status: AgentStatus = "ok"
    summary: str = ""
    detail: str = ""  # why the call failed, is blocked or must wait
    cost_usd: float | None = None  # None is unknown, never free
    input_tokens: int | None = None  # cached tokens included, once
    output_tokens: int | None = None
    retry_after_seconds: float | None = None
    is_outage: bool = False  # `rate_limited` because the model's service answered 5xx
    notes: str = ""  # assumptions, caveats and next steps
    lessons: tuple[str, ...] = ()
    amends: tuple[Declaration, ...] = ()
    disputes: str = ""  # why it holds a revert to be wrong
    requirements: tuple[Statement, ...] = ()
    unclear: tuple[Assumption, ...] = ()
    findings: tuple[Statement, ...] = ()
    verdicts: tuple[CriterionVerdict, ...] = ()
    plan: Mapping[str, Any] | None = None  # a planner's, not yet checked
    denied_tools: tuple[str, ...] = ()
    could_not_start: bool = False


@dataclass(frozen=True)
class Agent(ABC):
    spec: AgentSpec

    @abstractmethod
    def require_ready(self, shell: Shell) -> None:
        """Raise a LoopError, without spending, if this agent is sure not to start."""

    def why_cost_is_unknown(self) -> str | None:
        """The cause and the fix, where it is foreseeable that calls cannot be priced."""
        return None

    def why_no_pictures(self, call: Call) -> str | None:
        """The cause, where it is foreseeable that they would not reach the model. It spends nothing."""
        return None

    @abstractmethod
    def reply_format(self, role: AgentRole) -> str:
        """The prompt's last section: how to report. An echo of it must not read as a report."""

    def own_files(self) -> tuple[str, ...]:
        """The files in the checkout that the program itself writes to, and that `call` puts back."""
        return ()

    @abstractmethod
    def call(self, call: Call) -> Reply:
        """Every failure of the agent is a Reply, not an exception."""
