"""The report as one HTML page, which loads nothing and runs no script."""

import zlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from loopctl import text
from loopctl.redaction import redact
from loopctl.views import wording
from loopctl.views.brief import brief_of
from loopctl.views.patch import classified
from loopctl.views.report.markdown import LEGEND, MARKS, run_facts
from loopctl.views.summary import Summary
from loopctl.views.task_graph import graph_of


def render(template: str, **values: object) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_cleaned,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(text=text, **values)


def as_html(summary: Summary) -> str:
    return render(
        "page.html",
        summary=summary,
        brief=brief_of(summary),
        run_facts=run_facts(summary),
        anchor=_anchor,
        graph=graph_of(summary.tasks),
        wording=wording,
        classified=classified,
        marks=MARKS,
        legend=LEGEND,
    )


def _anchor(path: str, line: int = 0) -> str:
    return f"file-{zlib.crc32(path.encode(errors='replace')):x}" + f"-{line}" * bool(line)


def _cleaned(value: object) -> object:
    return redact(text.printable(value)) if isinstance(value, str) and not isinstance(value, Markup) else value
