"""Find the command that serves a package as a web application on $LOOP_PORT, without running any of its code."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from loopctl.authoring.survey import Survey, from_the_root, package_folders
from loopctl.languages import all_languages
from loopctl.languages.toolchain import Package, Toolchain, read_text, table
from loopctl.workspace.trees import within

_LAUNCHER = "<launcher>"  # stands for the toolchain's
_NOT_THE_PRODUCT = re.compile(r"(^|/)(_*tests?_*|_?examples?|docs?|bench\w*|migrations)/|(^|/)(test_|conftest)|_test\.")
_ASGI_APP = re.compile(r"(?m)^(app|application|api)\b[^=\n]*= *(?:\w+\.)?(?:FastAPI|Starlette|Litestar|\w*app\w*)\(")
_PREPARES_FLASK = re.compile(r"(?m)^(?:.*\$)? *((?:flask|alembic) [\w -]+?) *$")
_DATABASE_SERVER = re.compile(r"(?m)^[^#\n]*\b(postgres|mysql|mariadb|mssql)[+\w]*://")
_TAKES_A_PORT = re.compile(r"\b(vite|next|nuxi?t?|astro|ng serve|vue-cli-service|webpack|parcel|gatsby|eleventy)\b")
_NODE_SERVERS = {"express", "fastify", "koa", "hono", "@hapi/hapi", "@nestjs/core", "react-scripts", "@remix-run/serve"}


@dataclass(frozen=True)
class WebApp:
    start: str  # from the root
    toolchain: Toolchain  # that installs it


def web_app(found: Survey) -> WebApp | None:
    """The first, where there are several."""
    sources = found.sources
    for language in all_languages():
        name, paths = language.row.name, package_folders(sources, language)
        for package in (Package(sources, path, sources.root, paths, ()) for path in paths):
            start = next(filter(None, (find(package) for find in _FINDERS.get(name, ()))), None)
            if not start:
                continue
            toolchain = next((it for it in found.toolchains if (it.language, it.folder) == (name, package.path)), None)
            if not toolchain:  # it has no checks
                toolchain = from_the_root(
                    replace(language.toolchain(package) or Toolchain(name), folder=package.path), sources
                )
            steps = [*_first_steps(package), start.replace(_LAUNCHER, toolchain.launcher or "python3")]
            return WebApp(" && ".join(steps), toolchain)
    for folder in (".", "public", "site"):
        if sources.has(within(folder, "index.html")):
            return WebApp(f"python3 -m http.server -b 127.0.0.1 -d {folder} $LOOP_PORT", Toolchain("static"))
    return None


def _first_steps(package: Package) -> Iterator[str]:
    if package.path:
        yield f"cd {shlex.quote(package.path)}"
    if template := next((it for it in (".env.example", ".env.sample") if it in package.files), None):
        yield f"if [ ! -e .env ]; then cp {template} .env; fi"


def _text(package: Package, file: str) -> str:
    return package.sources.text(within(package.path, file))


def _holding(package: Package, suffix: str, pattern: str) -> Iterator[str]:
    """Those nearest to the top come first."""
    files = (file for file in package.files if file.endswith(suffix) and not _NOT_THE_PRODUCT.search(file))
    return (it for it in sorted(files, key=lambda it: it.count("/")) if re.search(pattern, _text(package, it)))


def _has_own_database(package: Package) -> bool:
    """A file in the checkout. Nothing is done to any other, which may be the user's."""
    settings = [*os.environ.values(), *(read_text(file) for file in package.folder.glob(".*env*"))]
    return not any(map(_DATABASE_SERVER.search, settings)) and any(_holding(package, ".py", r"sqlite3?['\":]"))


def _django(package: Package) -> str | None:
    if "manage.py" not in package.files:
        return None
    manage = f"{_LAUNCHER} manage.py"
    steps = [f"{manage} migrate -v 0"] if _has_own_database(package) else []
    if any(_holding(package, ".py", "ManifestStaticFilesStorage")):
        steps.append(f"{manage} collectstatic --noinput -v 0")
    return " && ".join([*steps, f"{manage} runserver --noreload $LOOP_PORT"])


def _asgi(package: Package) -> str | None:
    for file in _holding(package, ".py", r"(?m)^(from|import) (fastapi|starlette|litestar)\b"):
        if app := _ASGI_APP.search(_text(package, file)):
            top = posixpath.dirname(file)
            while top and f"{top}/__init__.py" in package.files:
                top = posixpath.dirname(top)
            name = posixpath.relpath(file, top or ".").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            words = [*(["--app-dir", top] if top else []), f"{name}:{app[1]}"]
            return f"{_LAUNCHER} -m uvicorn {shlex.join(words)} --port $LOOP_PORT"
    return None


def _flask(package: Package) -> str | None:
    file = next(_holding(package, ".py", r"(?m)^[^#>\n]*= *(API)?Flask\(__name__"), None)
    if not file:
        return None
    is_found = "FLASK_APP" in _text(package, ".flaskenv") or not {"app.py", "wsgi.py"}.isdisjoint(package.files)
    python = f"{_LAUNCHER} -m"
    if not is_found:
        python = f"FLASK_APP={shlex.quote(file.removesuffix('/__init__.py'))} {python}"
    # Flask has no usual way to make a database, so the README is asked.
    before, starts, _ = _text(package, "README.md").partition("flask run")
    steps = _PREPARES_FLASK.findall(before) if starts and _has_own_database(package) else []
    return " && ".join(f"{python} {step}" for step in (*dict.fromkeys(steps), "flask run --port $LOOP_PORT"))


def _node(package: Package) -> str | None:
    manifest = package.sources.package_json(package.path)
    scripts = table(manifest, "scripts")
    for name in (name for name in ("dev", "start", "serve") if name in scripts):
        line = str(scripts[name])
        if _TAKES_A_PORT.search(line) and not re.search(r"\bbuild\b|--watch|concurrently", line):
            dashes = " --" if _is_npm(package) else ""
            host = "" if re.search("next|eleventy", line) else " --host 127.0.0.1"  # those two listen everywhere
            return f"{_LAUNCHER} run {name}{dashes}{host} --port $LOOP_PORT"
        if not _NODE_SERVERS.isdisjoint(table(manifest, "dependencies")):
            return f"PORT=$LOOP_PORT BROWSER=none {_LAUNCHER} run {name}"
    return None


def _is_npm(package: Package) -> bool:
    """The others hand a `--` on to the script."""
    locks = ("pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb")
    return not any(package.sources.has(within(path, lock)) for path in ("", package.path) for lock in locks)


def _go(package: Package) -> str | None:
    serves = r"\.ListenAndServe\(|\b(gin\.Default|gin\.New|echo\.New|fiber\.New)\("
    main = next(_holding(package, ".go", r"(?m)^package main$"), None)
    if not (main and any(_holding(package, ".go", serves))):
        return None
    option = " -port $LOOP_PORT" if any(_holding(package, ".go", r'\.(Int|Uint|String)(Var)?\([^"\n]*"port"')) else ""
    return f"PORT=$LOOP_PORT go run {shlex.quote('./' + posixpath.dirname(main))}{option}"


def _by_file(*commands: tuple[str, str]) -> Callable[[Package], str | None]:
    return lambda package: next((command for file, command in commands if file in package.files), None)


_FINDERS: dict[str, tuple[Callable[[Package], str | None], ...]] = {
    "python": (_django, _asgi, _flask),
    "javascript": (_node,),
    "go": (_go,),
    "ruby": (_by_file(("bin/rails", "bin/rails server -p $LOOP_PORT"), ("config.ru", "rackup -p $LOOP_PORT")),),
    "php": (
        _by_file(("artisan", "php artisan serve --port $LOOP_PORT"), ("index.php", "php -S 127.0.0.1:$LOOP_PORT")),
    ),
}
