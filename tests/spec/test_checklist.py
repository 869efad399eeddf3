from loopctl.spec.checklist import parse_checklist, tick

PLAN = """\
- [ ] Import the orders
  They come as CSV.

  ```
  - [ ] a sample, not a task
  ```
  * [X] Parse the header
  * [ ] Parse the rows
\t+ [ ] Handle [quotes](https://example.com/quoting)
    - in either style

Some prose, with a [link](x).
- a plain bullet
- [x](a link, not a box)

~~~markdown
- [ ] fenced
~~~
<!--
- [ ] commented out
-->
1. [ ] Parse the rows
2) [] Write the chapter of the manual that explains every import option
"""


def test_a_checklist_is_read_as_people_write_it():
    tasks = parse_checklist(PLAN)
    assert [(task.name, task.line, task.ticked, task.needs) for task in tasks] == [
        ("import-the-orders", 1, False, ("parse-the-header", "parse-the-rows")),
        ("parse-the-header", 7, True, ()),
        ("parse-the-rows", 8, False, ("handle-quotes",)),
        ("handle-quotes", 9, False, ()),
        ("parse-the-rows-2", 22, False, ()),
        ("write-the-chapter-of-the-manual", 23, False, ()),
    ]
    assert tasks[0].goal == "Import the orders\nThey come as CSV.\n\n```\n- [ ] a sample, not a task\n```"
    assert tasks[2].goal == "Parse the rows\n- in either style"


def test_ticking_changes_only_the_box_and_keeps_the_names():
    content = b"\xef\xbb\xbf" + PLAN.replace("\n", "\r\n").encode()
    before = parse_checklist(content.decode())
    assert before == parse_checklist(PLAN)
    assert tick(content, 1) == content.replace(b"[ ]", b"[x]", 1)
    assert tick(content, 7) == tick(content, 12) == tick(content, 99) == content
    for task in before:
        content = tick(content, task.line)
    assert [(task.name, task.ticked) for task in parse_checklist(content.decode())] == [
        (task.name, True) for task in before
    ]


def test_wrapped_lines_and_headings_reach_the_goal_and_struck_items_are_dropped():
    plan = (
        "# Plan\n## One\n- [ ] Add tests\n  - [ ] ~~Dropped~~ (not needed)\n    - [ ] Its part\n- [ ]\n\n"
        "Two\n---\n- [ ] Add tests\nthat wrap\n## Three\n- [ ] ~~Old~~ New ~~way~~\n> quoted\n\nProse\n"
    )
    under = "\n\nIn the checklist, this is under: Plan > "
    assert [(task.goal, task.needs) for task in parse_checklist(plan)] == [
        (f"Add tests{under}One", ()),
        (f"Add tests that wrap{under}Two", ()),
        (f"~~Old~~ New ~~way~~{under}Three", ()),
    ]
