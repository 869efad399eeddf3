"""Which bytecode a checkout keeps."""

from loopctl.workspace.bytecode import Bytecode
from loopctl.workspace.files import wait_for_a_later_time


def test_only_trusted_bytecode_stays_and_only_while_it_and_its_source_are_untouched(tmp_path):
    def write(*paths):
        for path in paths:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text("same size")
        wait_for_a_later_time(tmp_path / paths[-1])

    write("a/kept.py", "a/edited.py", "a/forged.py", "a/late.py", "b/gone.py")
    write(*(f"a/__pycache__/{name}.cpython-311.pyc" for name in ("kept", "edited", "forged")))
    write("b/__pycache__/gone.cpython-311.pyc", "sourceless.pyc")
    bytecode = Bytecode(tmp_path)
    bytecode.trusts_new = True
    bytecode.sort_out(["a/__pycache__", "b/__pycache__", "sourceless.pyc"])
    assert len(list(tmp_path.rglob("*.pyc"))) == 4

    bytecode.trusts_new = False
    write("a/edited.py", "a/__pycache__/forged.cpython-311.pyc", "a/__pycache__/late.cpython-311.pyc")
    (tmp_path / "b/gone.py").unlink()
    bytecode.sort_out(["a/__pycache__", "b/__pycache__"])
    assert [path.name for path in tmp_path.rglob("*.pyc")] == ["kept.cpython-311.pyc"]
    assert not (tmp_path / "b").exists()
