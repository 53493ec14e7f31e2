import multiprocessing
from dataclasses import replace

import pytest

from conductor_queue import files
from conductor_queue.spool import Spool
from conductor_queue.ticket import Outcome, Ticket


def ticket(id, **changes):
    return replace(Ticket(id, "main", "a" * 40, "b" * 40, "title", "source"), **changes)


def add_many(home, name):
    for number in range(25):
        Spool(home).add(ticket(f"{name}-{number}"))


def test_processes_that_add_at_once_each_keep_their_order(tmp_path):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        pool.starmap(add_many, [(tmp_path, name) for name in "abcd"])
    waiting = Spool(tmp_path).contents().waiting
    assert [each.sequence for each in waiting.values()] == list(range(1, 101))
    for name in "abcd":
        assert [id for id in waiting if id[0] == name] == [
            f"{name}-{number}" for number in range(25)
        ]


def test_a_ticket_that_is_added_again_goes_to_the_back_and_its_old_outcome_is_dropped(tmp_path):
    spool = Spool(tmp_path)
    old, _ = spool.add(ticket("a"), ticket("b"))
    spool.add(old)
    assert spool.settle([Outcome(old, "red")]) == []
    assert list(spool.contents().waiting) == ["b", "a"]


def test_after_a_crash_between_two_files_the_later_one_wins(tmp_path):
    spool = Spool(tmp_path)
    (first,) = spool.add(ticket("a"))
    (path,) = tmp_path.glob("queue/waiting/*")
    saved = path.read_bytes()
    spool.settle([Outcome(first, "conflict")])
    path.write_bytes(saved)
    assert (list(spool.contents().waiting), list(spool.contents().aside)) == ([], ["a"])


def test_numbers_go_on_rising_when_the_counter_is_lost(tmp_path):
    spool = Spool(tmp_path)
    spool.add(ticket("z"))
    (tmp_path / "queue/sequence.json").write_text("{")
    spool.add(ticket("a"))
    assert list(spool.contents().waiting) == ["z", "a"]


def test_the_queue_moves_with_its_tickets(tmp_path):
    Spool(tmp_path / "home").add(ticket("a"))
    for folder in ("one", "two"):
        Spool(tmp_path / "home").move_to(tmp_path / folder)
        assert list(Spool(tmp_path / "home").contents().waiting) == ["a"]
        assert [path.parts[-3] for path in tmp_path.glob("*/waiting/*")] == [folder]


@pytest.mark.parametrize(
    "change",
    [
        {"id": "../x"},
        {"head": "--all"},
        {"target": "-x"},
        {"target": "a b"},
        {"run": "/etc"},
        {"source": "a\nb"},
        {"title": 1},
    ],
)
def test_values_that_could_act_as_something_else_are_no_ticket(change):
    with pytest.raises(files.Damaged):
        Ticket.parse(vars(ticket("a")) | change)
