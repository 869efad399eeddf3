from tests.support.lamps import say


def test_an_error_that_asks_for_a_new_run_offers_no_resume(project):
    project.commit()
    ran = project.loopctl("run", project.spec("./no-such-check", agent=project.agent()))
    assert ran.code == 1 and "start a new run" in " ".join(ran.text.split()) and "loopctl resume" not in ran.text, ran


def test_a_dead_end_that_a_rule_caused_is_told_only_while_the_rule_stands(project):
    project.commit()
    agent = project.agent("touch a\n" + say(summary="Make the file"))
    told = []
    for protect in (["a"], ["a"], []):
        verification = {"rules": {"protect": protect}, "repairs": 0}
        project.run("test -f a", agent=agent, verification=verification, stop={"max_iterations": 1})
        told.append("Make the file" in project.prompt(1))
    assert told == [False, True, False]
