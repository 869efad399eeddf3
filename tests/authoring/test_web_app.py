"""The command that `init` finds to start a web application."""

import json

import pytest

from loopctl.authoring.survey import survey
from loopctl.authoring.web_app import web_app
from loopctl.workspace.repository import Repository

FLASK = "from flask import Flask\napp = Flask(__name__)\n"
README = "```\n(env) $ flask forge\n(env) $ flask run\n$ flask drop\n```\n"


def node(script, *needs):
    return json.dumps({"scripts": {"dev": script}, "dependencies": dict.fromkeys(needs, "1")})


@pytest.mark.parametrize(
    ("files", "start"),
    [
        (
            {"manage.py": "", "s.py": "E = 'backends.sqlite3'"},
            "python manage.py migrate -v 0 && python manage.py runserver --noreload $LOOP_PORT",
        ),
        ({"manage.py": "", "s.py": "E = 'postgresql'"}, "python manage.py runserver --noreload $LOOP_PORT"),
        (
            {"src/api/__init__.py": "", "src/api/main.py": "import fastapi\napp = fastapi.FastAPI()"},
            "python -m uvicorn --app-dir src api.main:app --port $LOOP_PORT",
        ),
        (
            {"app.py": f"{FLASK}U = 'sqlite://'", "README.md": README},
            "python -m flask forge && python -m flask run --port $LOOP_PORT",
        ),
        (
            {"app.py": f"{FLASK}U = 'sqlite://'", "README.md": README, ".env": "U=postgresql://db/mine"},
            "python -m flask run --port $LOOP_PORT",
        ),
        ({"shop/__init__.py": FLASK, "README.md": README}, "FLASK_APP=shop python -m flask run --port $LOOP_PORT"),
        ({"my web/package.json": node("vite")}, "cd 'my web' && npm run dev -- --host 127.0.0.1 --port $LOOP_PORT"),
        (
            {"package.json": node("node .", "express"), ".env.sample": ""},
            "if [ ! -e .env ]; then cp .env.sample .env; fi && PORT=$LOOP_PORT BROWSER=none npm run dev",
        ),
        (
            {"go.mod": "module m", "cmd/m/main.go": "package main\nhttp.ListenAndServe()"},
            "PORT=$LOOP_PORT go run ./cmd/m",
        ),
        ({"public/index.html": ""}, "python -m http.server -b 127.0.0.1 -d public $LOOP_PORT"),
        ({"package.json": node("vitest"), "examples/app.py": FLASK, "tests/test_it.py": FLASK}, None),
    ],
)
def test_the_start_command(repo, files, start):
    repo.commit(files)

    app = web_app(survey(Repository.around(repo.root)))

    assert (app and app.start.replace("python3", "python")) == start
