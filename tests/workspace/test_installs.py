"""A checkout has the packages that its tree declares, by the real package managers, and the user's stay as they are."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from loopctl.checkouts.installs import Declarations
from loopctl.checkouts.pool import Checkouts
from loopctl.checkouts.site import Folder, Site
from loopctl.errors import InstallFailed
from loopctl.spec.build import build_spec
from loopctl.workspace.repository import Repository
from tests.support.tiers import slow
from tests.support.toolchains import require, use_cargo, use_go, use_node
from tests.workspace.test_python_environments import activate_new_venv, fingerprint

IGNORED = ".venv\nnode_modules\n/vendor\ntarget\n.yarn\n.bundle\n__pycache__\n*.egg-info\n"
RELEASES = (("walrus", "1.0.0"), ("walrus", "2.0.0"), ("seal", "1.0.0"), ("tusk", "1.0.0"), ("tool", "1.0.0"))
PYTHON_PROBE = """
import importlib.util
print(*(__import__(it).ID for it in ("walrus", "tusk", "seal", "tool") if importlib.util.find_spec(it)))
"""
NODE_PROBE = """
const id = (name) => { try { return [require(name)] } catch { return [] } }
console.log(["walrus", "seal", "tool"].flatMap(id).join(" "))
"""


def site_of(repo, command="true", **workspace):
    spec = build_spec({"goal": "Go.", "verification": {"checks": [{"run": command}]}, "workspace": workspace}, {}, "t")
    folder = Folder(repo.tmp / "work" / "logs")
    return Site(Repository.around(repo.root), spec, folder, folder.path.parent, "t", repo.git("rev-parse", "HEAD"), "w")


def sh(repo, command):
    done = subprocess.run(command, shell=True, cwd=repo.root, env=repo.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def commit_tree(repo, files=None):
    repo.commit(files)
    return repo.git("rev-parse", "HEAD^{tree}")


def use_installer(project, program, folder=""):
    """They are kept off PATH, where they would change what other tests find."""
    found = Path(os.environ.get("LOOPCTL_TEST_INSTALLERS", "unset"), folder, program)
    if not found.exists():
        pytest.skip(f"LOOPCTL_TEST_INSTALLERS does not name a folder with {program}")
    (project.tmp / "bin").mkdir(exist_ok=True)
    (project.tmp / "bin" / program).symlink_to(found.resolve())
    project.env["PATH"] = f"{project.tmp / 'bin'}{os.pathsep}{project.env['PATH']}"


@pytest.fixture
def journey(project, monkeypatch):
    """What `probe` prints in one checkout with walrus 2, with seal in its place, and back at the base."""

    def journey(declare, install, probe, users_packages, **workspace):
        project.write({".gitignore": IGNORED})
        trees = []
        for name, version in (("walrus", "2.0.0"), ("seal", "1.0.0"), ("walrus", "1.0.0")):
            declare(name, version)
            trees.append(commit_tree(project))
        sh(project, install)
        before = fingerprint(users_packages)
        monkeypatch.setattr(os, "environ", project.env)
        checkouts = Checkouts(site := site_of(project, probe, **workspace), is_accepted=lambda tree: False)
        seen = []
        for tree in trees:
            with checkouts.for_checks(site.base, tree, None) as prepared:
                assert prepared.checkout.peek() == tree
                outcome = prepared.shell(None).run(probe, timeout_seconds=120)
                seen.append(outcome.stdout.strip() if outcome.ok else outcome.output)
                prepared.checkout.needs_sweep = True
        assert before and fingerprint(users_packages) == before
        return seen

    return journey


def offer_wheels(project):
    """walrus 1 needs tusk."""
    wheels = project.tmp / "wheels"
    for name, version in RELEASES:
        info, needs = f"{name}-{version}.dist-info", "Requires-Dist: tusk\n" * ((name, version) == RELEASES[0])
        files = {
            f"{name}/__init__.py": f"ID = '{name}{version[0]}'\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
        wheels.mkdir(exist_ok=True)
        with zipfile.ZipFile(wheels / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for path, text in files.items():
                wheel.writestr(path, text)
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    project.env |= {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(wheels), "UV_NO_INDEX": "1"}
    project.write({"probe.py": PYTHON_PROBE})
    return wheels


@pytest.mark.slow
@pytest.mark.parametrize(("place", "workspace"), [
    slow("../venv", {}), (".venv", {}), slow(".venv", {"link": [".venv"]}), slow("api/.venv", {})
])  # fmt: skip
def test_pip(project, journey, place, workspace):
    offer_wheels(project)
    venv = (project.root / place).resolve()
    activate_new_venv(project, venv)

    def declare(name, version):
        if place.startswith("api"):
            extras = f"[project]\nname = 'api'\n[project.optional-dependencies]\ntest = ['{name}=={version}']\n"
            project.write({"api/pyproject.toml": extras + "docs = ['nowhere']\n"})
        else:
            project.write({"requirements.txt": f"{name}=={version}\n"})

    seen = journey(declare, "python -m pip install walrus==1.0.0 tool", "python probe.py", venv, **workspace)

    assert seen == ["walrus2 tool1", "seal1 tool1", "walrus1 tusk1 tool1"]


@pytest.mark.parametrize(("manager", "place"), [
    slow("uv", ".venv"), slow("uv", "../venv"), slow("poetry", ".venv"), slow("poetry", "../venv")
])  # fmt: skip
def test_uv_and_poetry(project, journey, manager, place):
    use_installer(project, manager)
    wheels, venv = shutil.copytree(offer_wheels(project), project.root / "wheels"), (project.root / place).resolve()
    activate_new_venv(project, venv)

    def declare(name, version):
        needs = [f"{name} @ file://{wheels}/{name}-{version}-py3-none-any.whl"]
        if (name, version) == RELEASES[0]:
            needs.append(f"tusk @ file://{wheels}/tusk-1.0.0-py3-none-any.whl")
        head = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n"
        project.write({"pyproject.toml": f"{head}[dependency-groups]\ntest = {needs}\n"})
        sh(project, f"{manager} lock")

    seen = journey(declare, "python -m pip install walrus==1.0.0 tool", "python probe.py", venv)

    assert seen == ["walrus2 tool1", "seal1 tool1", "walrus1 tusk1 tool1"]


@pytest.mark.parametrize(("manager", "member", "workspace"), [
    slow("npm", "", {}), slow("npm", "packages/a", {}), slow("npm", "", {"link": ["node_modules"]}),
    slow("pnpm", "packages/a", {}), slow("yarn", "packages/a", {}), slow("berry", "packages/a", {}),
])  # fmt: skip
def test_node(project, journey, manager, member, workspace):
    use_node(project)
    project.env |= {"npm_config_audit": "false", "YARN_ENABLE_TELEMETRY": "0"}
    if manager == "berry":
        use_installer(project, "yarn", "berry")
        project.write({".yarnrc.yml": "nodeLinker: node-modules\nenableNetwork: false\n", "yarn.lock": ""})
    elif manager != "npm":
        use_installer(project, manager)
    for name, version in RELEASES:
        files = {"package.json": json.dumps({"name": name, "version": version})}
        files["index.js"] = f"module.exports = '{name}{version[0]}'"
        with tarfile.open(project.tmp / f"{name}-{version}.tgz", "w:gz") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(f"package/{path}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        shutil.copy(project.tmp / f"{name}-{version}.tgz", project.root)
    if member:
        project.write({"package.json": json.dumps({"private": True, "workspaces": ["packages/*"]})})
    if manager == "pnpm":
        project.write({"pnpm-workspace.yaml": "packages: [packages/*]\n"})
    project.write({Path(member, "probe.js"): NODE_PROBE})

    def declare(name, version):
        needs = {name: f"file:{'../' * len(Path(member).parts)}{name}-{version}.tgz"}
        project.write(
            {Path(member, "package.json"): json.dumps({"name": "a", "version": "1.0.0", "dependencies": needs})}
        )
        if member:
            sh(project, f"{manager.replace('berry', 'yarn')} install")

    unpack = "mkdir -p node_modules/{0}; tar -xzf {0}-1.0.0.tgz -C node_modules/{0} --strip-components 1"
    install = "; ".join(map(unpack.format, ["tool"] if member else ["tool", "walrus"]))
    seen = journey(declare, install, f"node {Path(member, 'probe.js')}", project.root / "node_modules", **workspace)

    assert seen == ["walrus2 tool1", "seal1 tool1", "walrus1 tool1"]


@pytest.mark.slow
def test_go_makes_an_ignored_vendor_folder_again(project, journey):
    use_go(project)

    def declare(name, version):
        own = f"libs/{name}{version[0]}"
        project.write({
            f"{own}/go.mod": f"module {name}.test\ngo 1.21\n",
            f"{own}/id.go": f'package id\nconst ID = "{name}{version[0]}"\n',
            "go.mod": f"module shop\ngo 1.21\nrequire {name}.test v0.0.0\nreplace {name}.test => ./{own}\n",
            "main.go": f'package main\nimport id "{name}.test"\nfunc main() {{ println(id.ID) }}\n',
        })  # fmt: skip

    seen = journey(declare, "go mod vendor", "go run . 2>&1", project.root / "vendor")

    assert seen == ["walrus2", "seal1", "walrus1"]


@pytest.mark.slow
def test_cargo(project, journey):
    use_cargo(project)

    def declare(name, version):
        own = f"libs/{name}{version[0]}"
        project.write({
            f"{own}/Cargo.toml": f'[package]\nname = "{name}"\nversion = "{version}"\n',
            f"{own}/src/lib.rs": "",
            "Cargo.toml": f'[package]\nname = "shop"\nversion = "1.0.0"\n[dependencies]\n{name}.path = "{own}"\n',
            "src/lib.rs": "",
        })  # fmt: skip

    seen = journey(declare, "true", "cargo tree --prefix none | tail -1 | cut -d' ' -f1,2", project.root / "libs")

    assert seen == ["walrus v2.0.0", "seal v1.0.0", "walrus v1.0.0"]


@pytest.mark.parametrize("path", [slow(""), slow("vendor/bundle")])
def test_bundler(project, journey, path):
    require("bundle")
    project.env["GEM_HOME"] = str(project.tmp / "gems")
    (project.tmp / "index" / "gems").mkdir(parents=True)
    for name, version in RELEASES[:3]:
        facts = f"it.summary = it.author = 'x'; it.files = ['lib/{name}.rb']"
        project.write({f"../gem/lib/{name}.rb": f"print '{name}{version[0]}'\n"})
        project.write({"../gem/it.gemspec": f"Gem::Specification.new('{name}', '{version}') {{ |it| {facts} }}\n"})
        sh(project, f"cd ../gem; gem build it.gemspec -o ../index/gems/{name}-{version}.gem")
    specs = [f"['{name}', Gem::Version.new('{version}'), 'ruby']" for name, version in RELEASES[:3]]
    project.write({"../index.rb": f"""
        require 'zlib'; require 'fileutils'; require 'rubygems/package'
        File.binwrite('specs.4.8.gz', Zlib.gzip(Marshal.dump([{", ".join(specs)}])))
        File.binwrite('prerelease_specs.4.8.gz', Zlib.gzip(Marshal.dump([])))
        FileUtils.mkdir_p('quick/Marshal.4.8')
        Dir['gems/*'].map {{ |file| Gem::Package.new(file).spec }}.each do |it|
          File.binwrite("quick/Marshal.4.8/#{{it.full_name}}.gemspec.rz", Zlib.deflate(Marshal.dump(it)))
        end
    """})  # fmt: skip
    sh(project, "cd ../index; ruby ../index.rb")

    def declare(name, version):
        project.write({"Gemfile": f"source 'file://{project.tmp}/index'\ngem '{name}', '{version}'\n"})
        sh(project, "bundle lock")

    install = f"bundle config set --local path {path}; bundle install" if path else "bundle install"
    seen = journey(declare, install, "bundle exec ruby -e Bundler.require", project.root / (path or "../gems"))

    assert seen == ["walrus2", "seal1", "walrus1"]


@pytest.mark.slow
def test_composer(project, journey):
    use_installer(project, "composer")
    project.env |= {"COMPOSER_DISABLE_NETWORK": "1", "COMPOSER_ALLOW_SUPERUSER": "1"}

    def declare(name, version):
        package = {"name": f"zoo/{name}", "version": version, "autoload": {"files": ["id.php"]}}
        places = [{"type": "path", "url": "libs/*", "options": {"symlink": False}}, {"packagist.org": False}]
        project.write({
            f"libs/{name}{version}/composer.json": json.dumps(package),
            f"libs/{name}{version}/id.php": f"<?php echo '{name}{version[0]}';",
            "composer.json": json.dumps({"repositories": places, "require": {f"zoo/{name}": version}}),
        })  # fmt: skip
        sh(project, "composer update --no-install --no-audit")

    seen = journey(declare, "composer install", "php vendor/autoload.php", project.root / "vendor")

    assert seen == ["walrus2", "seal1", "walrus1"]


@pytest.mark.slow
def test_an_attempt_that_cannot_be_installed_is_repaired_and_the_agents_pip_spares_the_user(project):
    offer_wheels(project)
    activate_new_venv(project, venv := project.tmp / "venv")
    project.commit({"requirements.txt": "", ".gitignore": IGNORED})
    before = fingerprint(venv)
    agent = project.agent(
        "echo nowhere > requirements.txt",
        "python -m pip install -q tool; echo seal > requirements.txt",
    )

    ran = project.run('test "$(python probe.py)" = seal1', agent=agent)

    assert ran.json["state"] == "success", ran
    assert "The dependencies could not be installed" in project.prompt(2)
    assert fingerprint(venv) == before


@pytest.mark.slow
def test_a_failed_install_names_the_project_the_command_and_the_fix(project, monkeypatch):
    use_go(project)
    project.commit({"api/go.mod": "module shop\ngo 1.21\n"})
    site = site_of(project, "cd api && go test ./...")
    tree = commit_tree(project, {"api/go.mod": "module shop\ngo 1.21\nrequire nowhere.test/a v1.0.0\n"})
    monkeypatch.setattr(os, "environ", project.env)

    with pytest.raises(InstallFailed) as failure, Checkouts(site, lambda tree: False).for_checks(site.base, tree, None):
        pass

    sentence, _, output = failure.value.cause.partition("\n")
    assert sentence == "The dependencies of api could not be installed: `go mod download` exited 1."
    assert "nowhere.test" in output
    assert "workspace: {setup:" in failure.value.fix


PYPROJECT = "[project]\nname = 'a'\nversion = 'OWN'\ndependencies = ['b==DEP']\n[tool.ruff]\nsrc = ['OWN']\n"
UV_LOCK = (
    "[[package]]\nname = 'a'\nversion = 'OWN'\nsource = {editable = '.'}\n[[package]]\nname = 'b'\nversion = 'DEP'"
)
CARGO_LOCK = "[[package]]\nname = 'a'\nversion = 'OWN'\n[[package]]\nname = 'b'\nversion = 'DEP'\nsource = 'registry'"
NPM_LOCK = '{"version": "OWN", "packages": {"": {"version": "OWN"}, "node_modules/b": {"version": "DEP"}}}'


@pytest.mark.parametrize("files", [
    {"pyproject.toml": PYPROJECT},
    {"pyproject.toml": "", "uv.lock": UV_LOCK},
    {"pyproject.toml": "[tool.poetry]\nversion = 'OWN'\n[tool.poetry.group.x.dependencies]\nb = '^DEP'\n"},
    {"setup.py": "NEEDS = ['b==DEP']\nsetup(version='OWN', install_requires=NEEDS + more())\n"},
    {"setup.cfg": "[metadata]\nversion = OWN\n[options]\ninstall_requires =\n  b==DEP\n"},
    {"requirements.txt": "# for OWN\n-c constraints.txt\nb\n", "constraints.txt": "b==DEP\n"},
    {"package.json": '{"version": "OWN", "scripts": {"a": "OWN"}, "devDependencies": {"b": "DEP"}}'},
    {"package.json": "{}", "package-lock.json": NPM_LOCK},
    {"go.mod": "module a // OWN\nrequire b vDEP\n"},
    {"Cargo.toml": "[package]\nversion = 'OWN'\n", "Cargo.lock": CARGO_LOCK},
    {"Gemfile": "gemspec", "Gemfile.lock": "PATH\n  remote: .\n  specs:\n    a (OWN)\n\nGEM\n  specs:\n    b (DEP)\n"},
    {"composer.json": '{"version": "OWN", "require": {"a/b": "DEP"}}'},
], ids=lambda files: [*files][-1])  # fmt: skip
def test_only_a_change_of_the_dependencies_is_installed(repo, files):
    def tree_with(own, dependency):
        return commit_tree(
            repo, {path: it.replace("OWN", own).replace("DEP", dependency) for path, it in files.items()}
        )

    tree_with("1", "1")
    site = site_of(repo, "pytest; npm test; go test; cargo test; rspec; phpunit")

    assert not Declarations().due(site, tree_with("2", "1"))
    assert [due.install.folder for due in Declarations().due(site, tree_with("1", "2"))] == [""]


def test_the_base_is_installed_if_the_users_files_ever_declared_something_else(repo):
    base = commit_tree(repo, {"README": ""})
    site, declarations = site_of(repo), Declarations()
    assert not Declarations().due(site, base)

    repo.write({"requirements.txt": "walrus\n"})
    assert declarations.due(site, base)
    (repo.root / "requirements.txt").unlink()
    assert declarations.due(site, base)


def test_a_workspace_is_installed_from_its_root_and_a_project_that_nothing_uses_is_left_alone(repo):
    def tree_with(version):
        package = json.dumps({"dependencies": {"b": version}})
        return commit_tree(repo, {f"{it}/package.json": package for it in ("web/apps/a", "site", "tests/fixtures/a")})

    repo.write({"web/package.json": '{"workspaces": ["apps/*"]}', "web/yarn.lock": ""})
    tree_with("1")
    [due] = Declarations().due(site_of(repo, "cd web && yarn test"), tree_with("2"))

    assert due.install.folder == "web"
    assert "yarn install" in due.install.command


def test_a_package_inside_a_member_of_a_workspace_is_installed_by_itself(repo):
    def tree_with(version):
        return commit_tree(repo, {"apps/a/cli/package.json": json.dumps({"dependencies": {"b": version}})})

    repo.write({"package.json": '{"workspaces": ["apps/*"]}', "apps/a/package.json": "{}"})
    tree_with("1")
    [due] = Declarations().due(site_of(repo, "cd apps/a/cli && npm test"), tree_with("2"))

    assert due.install.folder == "apps/a/cli"
