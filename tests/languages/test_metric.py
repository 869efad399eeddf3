import pytest


@pytest.mark.parametrize(
    ("command", "keys", "value", "outcome"),
    [
        ("echo 7; echo ' -1.5e3 '; echo; echo 9 >&2", {}, -1500, "pass"),
        ("echo 12,345", {"target": 12345}, 12345, "pass"),
        ("echo 80", {"target": 90, "direction": "max"}, 80, "fail"),
        ("echo loss=3; echo loss=0.25; echo done", {"pattern": r"loss=(\S+)"}, 0.25, "pass"),
        ("echo real 1.5 >&2", {"pattern": r"real (\S+)", "target": 1}, 1.5, "fail"),
    ],
)
def test_the_number_is_read_and_held_against_its_target(read, command, keys, value, outcome):
    reading = read(command, kind="metric", **keys)
    assert (reading.samples, reading.outcome) == ({"": (value,)}, outcome)


@pytest.mark.parametrize(
    ("command", "keys", "values"),
    [
        ("""echo '{"old": 1}'; echo '{"a": 1, "b": 2.5}'""", {}, {"a": 1, "b": 2.5}),
        ("""printf 'built\\n\\033[1m{\\033[0m\\n  "a": 1,\\n  "b": 2\\n}\\n'""", {}, {"a": 1, "b": 2}),
        ("""echo 'sizes {"a": 1}'; echo done""", {"pattern": "sizes (.*)"}, {"a": 1}),
        ("""echo '{"loss": 3, "step": 9}'""", {"pattern": r'"loss": (\d+)'}, {"": 3}),
        ("""printf '{"%s/a.js": 1, "//h:%s/": 2}' "$PWD" $LOOP_PORT""", {}, {"a.js": 1, "//h:$LOOP_PORT/": 2}),
    ],
)
def test_a_json_object_has_a_number_for_each_key(read, command, keys, values):
    assert read(command, kind="metric", env={"LOOP_PORT": "21040"}, **keys).values == values


@pytest.mark.parametrize(
    ("command", "keys", "cannot_start"),
    [
        ("echo 12 ms", {}, True),
        ("echo 1_000", {}, True),
        ("true", {}, True),
        ("echo 3", {"pattern": r"loss=(\S+)"}, True),
        ("no-such-program", {}, True),
        ("echo '{}'", {}, True),
        ("""echo '{"a": 1, "b": null}'""", {}, True),
        ("""echo '{"a": true}'""", {}, True),
        ("""echo '{"a": {"b": 1}}'""", {}, True),
        ("""echo '{"a": 9, "a": 1}'""", {}, True),
        ("""echo '{"a": 1, "b": NaN}'""", {}, False),
        ("echo NaN", {}, False),
        ("echo -inf", {}, False),
        ("echo 1e999", {}, False),
        ("echo 0; exit 1", {}, False),
    ],
)
def test_anything_but_a_finite_number_from_a_clean_exit_is_unmeasured(read, command, keys, cannot_start):
    reading = read(command, kind="metric", **keys)
    assert (reading.outcome, reading.samples, reading.cannot_start) == ("unmeasured", {}, cannot_start)
    assert reading.detail
