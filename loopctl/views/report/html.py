"""The report as one HTML page, which loads nothing and runs no script."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from loopctl import text
from loopctl.redaction import redact
from loopctl.views import wording
from loopctl.views.narration import destination
from loopctl.views.patch import classified
from loopctl.views.report.content import Report
from loopctl.views.report.markdown import LEGEND, MARKS
from loopctl.views.task_graph import graph_of


def as_html(report: Report) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_cleaned,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = {"wording": wording, "text": text, "classified": classified, "destination": destination}
    page = templates.get_template("page.html")
    return page.render(**vars(report), **helpers, graph=graph_of(report.tasks), marks=MARKS, legend=LEGEND)


def _cleaned(value: object) -> object:
    return redact(text.printable(value)) if isinstance(value, str) and not isinstance(value, Markup) else value
