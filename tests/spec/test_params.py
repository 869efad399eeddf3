"""A param reaches a command as data, and a whole value as it is."""

import subprocess

import pytest

from loopctl.errors import UsageError
from loopctl.lifecycle.load_spec import load_spec
from loopctl.spec.build import build_spec

P = "${{ params.p }}"
AWKWARD = ["two words", "", "it's", 'a"b', "$(touch made) `touch made`; touch made", "back\\", "*", "${{ params.q }}"]


def built(value, command="make", **keys):
    params = {"p": None, "q": {"default": "second"}}
    document = {"goal": f"Fix {P}.", "params": params, "verification": {"checks": [{"run": command}]}, **keys}
    return build_spec(document, {"p": value}, "loop")


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        (f"printf '<%s>' {P}", "<@>"),
        (f"printf '<%s>' \"{P}\"", "<@>"),
        (f"printf '<%s>' 'a {P} b' {P}", "<a @ b><@>"),
        (f"printf '<%s>' \"it's {P}\" --to={P}", "<it's @><--to=@>"),
        (f'printf \'<%s>\' "$(printf %s {P}) $(printf %s "{P}")"', "<@ @>"),
        (f"# don't {P}\nprintf '<%s>' {P}", "<@>"),
        (f"printf '<%s>' \\{P}", "<\\@>"),
        (f"x=1; printf '<%s>' \"$x{P}\"", "<1@>"),
        (f"cat <<END\nit's {P}.\nEND\nprintf '<%s>' {P}", "it's @.\n<@>"),
        (f"cat <<'END'\n{P}\nEND", "@\n"),
    ],
)
def test_the_shell_gets_one_word_wherever_the_param_stands(command, printed, tmp_path):
    for value in [*AWKWARD, "plain", *([] if "<<" in command else ["line\ntouch made"])]:
        filled = built(value, command).all_checks[0].command
        assert subprocess.check_output(["sh", "-c", filled], cwd=tmp_path, text=True) == printed.replace("@", value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [f"echo `cat {P}`", f"cat <<END\n{P}\nEND"])
def test_a_value_that_cannot_be_quoted_there_is_refused(command):
    with pytest.raises(UsageError, match="-p p="):
        built("`x`\nEND\ntouch made", command)


def test_a_whole_value_is_taken_as_it_is_and_then_validated():
    assert built("pytest -q && mypy", P).all_checks[0].command == "pytest -q && mypy"
    assert built("a b").goal == "Fix a b."
    assert built("7", stop={"max_iterations": P}).stop.max_iterations == 7
    assert built("codex", agent=P).agent.use == "codex"
    for value in ("0", "many", "${{ params.q }}"):
        with pytest.raises(UsageError, match="max_iterations"):
            built(value, stop={"max_iterations": P})


def test_run_names_a_missing_unknown_or_bad_param_and_leaves_nothing(project):
    project.commit()
    spec = project.spec(
        "false", params={"rounds": {"description": "How many"}}, stop={"max_iterations": "${{ params.rounds }}"}
    )
    for params, words in [
        ([], "`rounds` (How many)"),
        (["round=1"], "Did you mean `rounds`?"),
        (["rounds"], "NAME=VALUE"),
    ]:
        with pytest.raises(UsageError) as refusal:
            load_spec(spec, params, project.root)
        assert words in f"{refusal.value.cause} {refusal.value.fix}"
    ran = project.loopctl("run", spec, "-p", "rounds=0")
    assert ran.code == 2 and "comes from the param `rounds`" in ran.stderr, ran
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
