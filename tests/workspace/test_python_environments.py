"""The checks see the worktree's code, and the user's environment stays as it was."""

import hashlib
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

SETUP_PY = """
from setuptools import setup
setup(name="calc", version="1", {layout}, entry_points={{"console_scripts": ["calc=calc:main"]}})
"""
SRC_LAYOUT = 'packages=["calc"], package_dir={"": "src"}'
MAPPED_LAYOUT = 'packages=["calc"], package_dir={"calc": "lib"}'  # which setuptools serves with an import hook
PIP = "python -m pip install -q --no-build-isolation --no-index --no-deps --no-compile --disable-pip-version-check"
INSTALL = f"{PIP} -e ."
# The same result from one start of setuptools, where pip makes three.
QUICK_INSTALL = f"python -c 'from setuptools.build_meta import build_editable as b; b(\"..\")' && {PIP} ../calc-*.whl"
CHECK = 'test "$(calc)$(python -c "import calc; calc.main()")" = newnew'


def activate_new_venv(project, venv):
    """It borrows pip and setuptools from the tests' own environment, which spares seconds and the network."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    site = next(venv.glob("lib/*/site-packages"))
    for module in ("pip", "setuptools"):
        home = Path(find_spec(module).origin).parent.parent
        for name in (module, f"{module}-*.dist-info", "_distutils_hack", "distutils-precedence.pth"):
            for found in home.glob(name):
                if not (site / found.name).exists():
                    (site / found.name).symlink_to(found)
    project.env |= {"PATH": f"{venv}/bin{os.pathsep}{project.env['PATH']}", "VIRTUAL_ENV": str(venv)}
    return site


def install_editable(project, venv, folder="src/calc", layout=SRC_LAYOUT):
    files = {".gitignore": ".venv/\n*.egg-info/\n__pycache__/\n", "setup.py": SETUP_PY.format(layout=layout)}
    files["pyproject.toml"] = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    project.commit({**files, f"{folder}/__init__.py": "def main():\n    print('old', end='')\n"})
    site = activate_new_venv(project, venv)
    subprocess.run(QUICK_INSTALL, shell=True, cwd=project.root, env=project.env, check=True)
    return site


def fingerprint(venv):
    files = (Path(folder, name) for folder, _, names in os.walk(venv) for name in names if not name.endswith(".pyc"))
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in files if not file.is_symlink()}


def mend(project, folder="src/calc"):
    return project.agent(f"sed -i.bak s/old/new/ {folder}/__init__.py; rm {folder}/*.bak")


@pytest.mark.slow
def test_an_import_hook_is_turned_to_the_worktree(project):
    venv = project.tmp / "users env"
    site = install_editable(project, venv, "lib", MAPPED_LAYOUT)
    assert list(site.glob("__editable__*finder.py"))
    before = fingerprint(venv)

    ran = project.run(CHECK, agent=mend(project, "lib"))

    assert ran.json["state"] == "success", ran
    assert fingerprint(venv) == before


@pytest.mark.slow
def test_a_venv_in_the_repository_is_copied_linked_or_set_up_and_never_repointed(project):
    venv = project.root / ".venv"
    install_editable(project, venv)
    before = fingerprint(venv)
    by_path = f'{CHECK} && test "$(.venv/bin/calc)" = new && . .venv/bin/activate && {CHECK}'

    copied = project.run(by_path, agent=mend(project))
    # That branch has the new code and the user's checkout the old, so a green baseline says whose was imported.
    mended = {"base": copied.json["branch"]}
    linked = project.run(by_path, agent=project.agent(), workspace={**mended, "link": [".venv"]})
    set_up = project.run(CHECK, agent=project.agent(), workspace={**mended, "setup": INSTALL})

    assert [ran.json["state"] for ran in (copied, linked, set_up)] == ["success", "no_op", "no_op"], (linked, set_up)
    assert fingerprint(venv) == before
    assert subprocess.check_output([venv / "bin/calc"], text=True) == "old"


def test_a_setup_finds_the_python_that_the_users_environment_was_made_from(project):
    home = project.tmp / "private"
    project.commit({".gitignore": ".venv\n"})
    project.write({".venv/pyvenv.cfg": f"home = {home}\n", "../private/python3.99": "#!/bin/sh\n"})
    (home / "python3.99").chmod(0o755)
    (project.root / ".venv/bin").mkdir()
    (project.root / ".venv/bin/python").symlink_to(home / "python3.99")

    ran = project.run("test -f .gitignore", agent=project.agent(), workspace={"setup": "python3.99"})

    assert ran.json["state"] == "no_op", ran


@pytest.mark.slow
def test_an_editable_install_by_the_setup_wins_over_a_copy_in_the_users_environment(project):
    site = install_editable(project, project.tmp / "venv")
    next(site.glob("__editable__*.pth")).unlink()
    shutil.copytree(project.root / "src/calc", site / "calc")

    ran = project.run(CHECK, agent=mend(project), workspace={"setup": INSTALL})

    assert ran.json["state"] == "success", ran


@pytest.mark.slow
def test_an_egg_link_and_variables_that_lead_into_the_users_checkout_lead_to_the_worktree(project):
    files = {"src/linked.py": "WORD = 'old'\n", "lib/listed.py": "WORD = 'old'\n", "bin/word": "#!/bin/sh\necho old\n"}
    project.commit(files)
    site = activate_new_venv(project, project.tmp / "venv")
    (project.tmp / "alias").symlink_to(project.root)
    (site / "calc.egg-link").write_text(f"{project.tmp}/alias/src\n../")
    (site / "easy-install.pth").write_text(f"{project.tmp}/alias/src\n")
    project.env |= {"PYTHONPATH": f"{project.root}/lib", "PATH": f"{project.root}/bin:{project.env['PATH']}"}
    check = 'test "$(word) $(python -c "import linked, listed; print(linked.WORD, listed.WORD)")" = "new new new"'

    ran = project.run(check, agent=project.agent(f"sed -i.bak s/old/new/ {' '.join(files)}; rm */*.bak"))

    assert ran.json["state"] == "success", ran


def test_a_version_that_the_setup_installs_hides_the_plugins_of_the_one_under_it(project):
    site = activate_new_venv(project, project.tmp / "venv")
    for folder, version in ((site, 2), (project.root / "locked", 1)):
        (folder / f"walrus-{version}.dist-info").mkdir(parents=True)
        (folder / f"walrus-{version}.dist-info/METADATA").write_text(f"Name: walrus\nVersion: {version}\n")
    listing = (
        "from importlib.metadata import distributions\n"
        "found = [it.version for it in distributions() if it.name == 'walrus']\n"
        "assert found == ['1'], found\n"
        "assert 'pip' in [it.name for it in distributions()]\n"
    )
    project.commit({"listing.py": listing})
    setup = 'cp -r locked/* "$VIRTUAL_ENV"/lib/*/site-packages'

    ran = project.run("python listing.py", agent=project.agent(), workspace={"setup": setup})

    assert ran.json["state"] == "no_op", ran
