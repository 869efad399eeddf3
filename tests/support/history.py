"""A history in which each commit adds a file and a test that asks for it, and an agent that redoes such a commit."""

SUITE = "for test in tests/*.sh; do sh $test || exit 1; done"
NAME = 'name=$(cut -d" " -f2 "$LOOP_INPUT_FILE")\n'
SOLVE = 'echo "$name" > "$name.txt"\n'
DONE = """say '{"status": "done", "cost_usd": 1}'\n"""


def commit_history(project, names, **files):
    project.commit({"tests/start.sh": "true\n", **files})
    return [add_feature(project, name) for name in names]


def add_feature(project, name):
    return project.commit(
        {f"{name}.txt": f"{name}\n", f"tests/{name}.sh": f"grep -qx {name} {name}.txt\n"}, f"Add {name}"
    )


def spec_of(project, name, work, **keys):
    return project.spec(SUITE, file=f"{name}.yaml", agent=project.agent(NAME + work + DONE, name=name), **keys)
