"""Comments that are edited, and comments whose work does not land."""

from proposing import doing
from stubs import calls

ASK = "DO: echo 'Which one?'; echo 'STATUS: blocked'"


def texts(comments):
    return [comment["body"] for comment in comments]


def test_an_edit_is_new_feedback_once(team, repo):
    project = team.start()
    team.propose(doing("one"))
    comment = project.comment(1, "- [ ] soon\n\nDO: echo a >>log")
    team.look()
    project.edit(comment, "- [x] soon\n\nDO: echo a >>log\n<!-- unseen -->")
    team.look()
    assert calls(repo, "build") == 2

    for letter in "ba":
        project.edit(comment, f"- [ ] soon\n\nDO: echo {letter} >>log")
        team.look()
    team.look()
    assert repo.show("log", team.head) == "a\nb\na\n" and "has edited" in team.briefs()[-1]
    assert len(project.comments(1)) == 4 and team.head in texts(project.comments(1))[-1]


def test_a_failure_is_told_once_and_so_is_the_later_landing(team, repo):
    project = team.start()
    team.propose(doing("one"))
    project.comment(1, "DO: rm -f *.red; touch two; test -e $OUT/fixed || touch it.red")
    team.look(code=1)
    team.look(code=1)
    _, failure = texts(project.comments(1))
    assert "could not do" in failure and repo.status()["comment-1"]["reason"] in failure

    (repo.outside / "fixed").touch()
    repo.conductor("retry", "comment-1")
    _, _, success = texts(project.comments(1))
    assert team.head in success and repo.show("two", team.head) == ""


def test_a_question_is_passed_on_and_an_answer_in_the_thread_takes_the_work_up(team, repo):
    project = team.start()
    team.propose(doing("one"))
    project.review(1, lines=[("one.txt", 1, ASK)])
    project.comment(1, ASK)
    team.look(code=1)
    for comments in (project.line_comments(1), project.comments(1)):
        _, question = texts(comments)
        assert "has a question" in question and "Which one?" in question

    project.review(1, lines=[("one.txt", 1, "DO: touch this-one")])
    team.look(code=1)
    assert repo.show("this-one", team.head) == "" and "stopped at this" in team.briefs()[-1]
    assert len(project.line_comments(1)) == 4 and team.head in texts(project.line_comments(1))[-1]

    (held,) = [id for id, state in repo.states().items() if state == "held"]
    repo.conductor("discard", held)
    team.look()
    _, _, dropped = texts(project.comments(1))
    assert "has dropped the work" in dropped and not team.pull_request["draft"]
