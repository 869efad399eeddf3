"""What is kept of $LOOP_ARTIFACTS."""

import os
from pathlib import Path

from loopctl.checkouts import artifacts
from loopctl.workspace.files import files_under
from tests.support.toolchains import require_sandbox

PNG = b"\x89PNG\r\n\x1a\n"


def names(folder):
    return [str(file.relative_to(folder)) for file in files_under(folder)]


def test_only_plain_files_are_kept(tmp_path):
    source, target, outside = tmp_path / "source", tmp_path / "target", tmp_path / "outside"
    for folder in (source / "deep", outside):
        folder.mkdir(parents=True)
        (folder / "file").write_text("text")
    (source / "link").symlink_to(outside / "file")
    (source / "folder").symlink_to(outside)
    (source / "hard").hardlink_to(outside / "file")
    os.mkfifo(source / "pipe")
    (source / os.fsdecode(b"odd\n\x1b\xff")).write_text("")

    assert not artifacts.keep(source, target)
    assert names(target) == ["deep/file", "odd___"]
    artifacts.keep(source / "folder", tmp_path / "through")
    assert names(tmp_path / "through") == []


def test_a_reading_keeps_what_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "MOST_BYTES", 10)
    monkeypatch.setattr(artifacts, "MOST_FILES", 2)
    (tmp_path / "source").mkdir()
    for name, size in {"a": 6, "b": 6, "c": 1, "d": 1}.items():
        (tmp_path / "source" / name).write_bytes(b"x" * size)

    assert not artifacts.keep(tmp_path / "source", tmp_path / "target")
    assert names(tmp_path / "target") == ["a", "c"]


def test_over_its_limit_a_run_loses_reverted_attempts_first_and_never_the_base(tmp_path, monkeypatch):
    monkeypatch.setattr(artifacts, "MOST_BYTES_OF_A_RUN", 2)
    for age, name in enumerate(["base", "kept-1", "kept-2", "reverted"]):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("x")
        os.utime(tmp_path / name / "file", (age, age))

    artifacts.trim(tmp_path, [tmp_path / "base"], lambda name: name.startswith("kept"))

    assert names(tmp_path) == ["base/file", "kept-2/file"]


def test_a_picture_is_known_by_its_content(tmp_path):
    (tmp_path / "page.png").write_text("<svg onload='alert(1)'/>")
    (tmp_path / "shot").write_bytes(PNG)

    assert artifacts.pictures_under(tmp_path) == {"shot": (PNG, "png")}


def test_a_reading_that_is_not_made_again_has_its_artifacts(project):
    """A conftest may read the variable as it is imported."""
    require_sandbox()  # without which the confirmation is always run
    conftest = "import os, shutil\nshutil.copy('m.py', os.environ['LOOP_ARTIFACTS'])\n"
    project.commit(
        {"m.py": "X = 1\n", "conftest.py": conftest, "test_m.py": "import m\ndef test_x(): assert m.X == 2\n"}
    )

    ran = project.run("python -m pytest -q", agent=project.agent("""echo 'X = 2' > m.py; say '{"status": "done"}'"""))

    kept = {Path(it).parts[-3]: Path(it).read_text() for it in ran.json["artifacts"]}
    assert kept == {project.git("rev-parse", "main^{tree}"): "X = 1\n", ran.json["tree"]: "X = 2\n"}, ran
    assert not list(project.run_dir(ran.json["run"]).glob("logs/confirm*"))
