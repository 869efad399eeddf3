"""Runs that take their tasks from a plan file."""

import json

DONE = """\nsay '{"status": "done"}'"""
CHECK = "test -s source"
PLAN = "### Task 1: Writer\n\nModify `rows.py`.\n\n- [ ] quote\n- [ ] test\n\n### Task 2: Command\n\n- [-] flag\n"


def test_an_agents_own_tick_gives_way_and_a_later_task_hears_of_a_stall(project):
    project.commit({"source": "x", "PLAN.md": PLAN})
    agent = project.agent("rm source", f"touch flag; sed -i 's/\\[-\\]/[X]/' PLAN.md{DONE}")
    keys = {"agent": agent, "tasks": "./PLAN.md", "stop": {"max_stall": 1}, "verification": {"repairs": 0}}
    dry = project.loopctl("run", project.spec(CHECK, **keys), "--dry-run")
    assert "[ ] task-2-command: Task 2: Command (line 8)" in dry.stderr, dry
    result = project.run(CHECK, **keys).json
    assert [task["state"] for task in result["tasks"]] == ["stalled", "done"] and result["reverted"] == 1
    assert "Modify `rows.py`." in project.prompt(1) and "line 1 of the plan PLAN.md" in project.prompt(1)
    assert "task-1-writer stalled" in project.prompt(2)
    assert project.git("show", "--format=", "--name-only", f"{result['head']}~") == "flag"
    assert project.git("show", f"{result['head']}:PLAN.md") == PLAN.replace("[-]", "[x]").strip()


def test_an_agent_may_set_its_own_story_to_passing(project):
    stories = {"userStories": [{"id": "US-1", "title": "Export", "passes": False}]}
    project.commit({"source": "x", "prd.json": json.dumps(stories, indent=2)})
    rewritten = json.dumps(stories).replace("false", 'true, "notes": "Done"')
    ran = project.run(CHECK, agent=project.agent(f"touch a; echo '{rewritten}' > prd.json{DONE}"), tasks="prd.json")
    assert (ran.json["state"], ran.json["agent_calls"]) == ("success", 1), ran
    assert project.git("show", f"{ran.json['head']}:prd.json") == json.dumps(stories, indent=2).replace("false", "true")


def test_a_plan_that_git_ignores_is_quoted_and_never_committed(project):
    project.commit({"source": "x", ".gitignore": ".plans/\n", ".plans/todo.md": "- [ ] Notes\n\n## Style\nTerse.\n"})
    ran = project.run(CHECK, agent=project.agent(f"touch notes{DONE}"), tasks=".plans/todo.md")
    assert ran.json["state"] == "success" and "never ticked" in ran.stderr and "Terse." in project.prompt(1), ran
    assert project.git("diff", "--name-only", "main", ran.json["head"]) == "notes"
