"""Run loopctl with a real agent program that can reach nothing but the mock model."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import mock_model
from tests.support.mock_model import URL
from tests.support.project import LOOPCTL
from tests.support.toolchains import works

INSTALL_VARIABLE = "LOOPCTL_TEST_AGENTS"  # the folder that holds the programs; PATH is never searched
KEY = "mock-key"
UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]

AGENTS = {
    "claude": {"use": "claude", "model": "claude-sonnet-4-5"},
    "codex": {"use": "codex", "model": "gpt-5"},
    "gemini": {"use": "gemini", "model": "gemini-2.5-pro"},
    "opencode": {"use": "opencode", "model": "mock/priced"},
    "builtin": {"use": "builtin", "model": "openai/gpt-4o", "api_base": f"{URL}/v1"},
    "gemini-acp": {"acp": "gemini --acp", "model": "gemini-2.5-pro"},
    "opencode-acp": {"acp": "opencode acp", "model": "mock/priced"},
}
_OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
    "models": {
        "priced": {
            "cost": {"input": 2, "cache_read": 1, "output": 10},
            "limit": {"context": 200000, "output": 32000},
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        },
        "unpriced": {},
    },
}
_VARIABLES = {
    "claude": {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": URL, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    "codex": {"CODEX_API_KEY": KEY},
    "gemini": {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_NO_RELAUNCH": "true"},
    "opencode": {
        "OPENCODE_CONFIG_CONTENT": json.dumps(
            {"provider": {"mock": _OPENCODE_PROVIDER}, "enabled_providers": ["mock"]}
        ),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
    },
    "builtin": {"OPENAI_API_KEY": KEY},
}
_HOME_FILES = {
    "codex": {
        ".codex/config.toml": 'model_provider = "mock"\n[model_providers.mock]\nname = "mock"\n'
        f'base_url = "{URL}/v1"\nwire_api = "responses"\nenv_key = "CODEX_API_KEY"\n'
    },
    "gemini": {
        ".gemini/settings.json": json.dumps(
            {"privacy": {"usageStatisticsEnabled": False}, "security": {"auth": {"selectedType": "gemini-api-key"}}}
        )
    },
}


def why_unavailable(name):
    folder, name = os.environ.get(INSTALL_VARIABLE), name.removesuffix("-acp")
    if name != "builtin" and not (folder and Path(folder, name).exists()):
        return f"{INSTALL_VARIABLE} names no folder that holds {name}"
    if not works(*UNSHARE, "ip", "link", "set", "lo", "up"):
        return "a network namespace cannot be made here"
    if name in ("codex", "gemini") and not works("node", "--version"):
        return "node is not installed"
    if name == "codex" and not works(*UNSHARE, "unshare", "--map-root-user", "--net", "true"):
        return "codex cannot make its sandbox here"
    return None


class MockedAgent:
    """One real agent, set up in a project's scratch home."""

    def __init__(self, project, name):
        self.project, self.spec = project, AGENTS[name]
        name = name.removesuffix("-acp")
        self._script, self._record = project.tmp / f"{name}-script.json", project.tmp / f"{name}-requests.jsonl"
        programs = project.tmp / f"{name}-bin"
        programs.mkdir()
        if name != "builtin":
            (programs / name).symlink_to(Path(os.environ[INSTALL_VARIABLE], name).resolve())
        for path, text in _HOME_FILES.get(name, {}).items():
            (project.home / path).parent.mkdir(exist_ok=True)
            (project.home / path).write_text(text)
        self.env = {**project.env, **_VARIABLES[name], "PATH": f"{programs}{os.pathsep}{project.env['PATH']}"}

    def start(self, script, *command, env=None):
        self._script.write_text(json.dumps(script))
        self._record.write_text("")
        return subprocess.Popen(
            [*UNSHARE, sys.executable, "-P", mock_model.__file__, self._script, self._record, *command],
            cwd=self.project.root,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, script, *checks, env=None, **keys):
        """Like Project.run, with the model answering from `script`."""
        spec = self.project.spec(*checks, **{"agent": self.spec, **keys})
        return self.project.finish(self.start(script, LOOPCTL, "run", spec, "--json", env=env), timeout=600)

    @property
    def requests(self):
        return [json.loads(line) for line in self._record.read_text().splitlines()]
