import json
from dataclasses import MISSING, fields
from typing import get_args

import pytest

from conductor.state.events import Entry, Event, Warned
from conductor.state.journal import Journal
from conductor_queue.files import Damaged

# What journals on users' disks hold. Before the `|` are the fields that every version has written.
# A line may gain fields after it, and nothing else may change.
STORED = {
    "opened": "|",
    "closed": "code | reason resume_options by_final_check",
    "pause": "|",
    "stop": "|",
    "warning": "reason |",
    "note": "reason |",
    "lost": "|",
    "landed-before": "id |",
    "planning": "| to_revise",
    "proposed": "file preview | sources titles",
    "plan": "plan |",
    "edits-refused": "reasons |",
    "handed-over": "run |",
    "started": "key id ticket purpose ref | attempt base title role runner model words_heard "
    "built_on",
    "placed": "key machine slot | worktree has_setup",
    "set-up": "key |",
    "allowance": "key dollars |",
    "usage": "key tokens cost |",
    "ended": "key | reason tokens cost message budget_unknown made_refs words_heard",
    "setback": "id kind reason | output role base head tip sequence target_red",
    "waiting": "id reason | until is_consultation",
    "built": "id base head | reviewed summary changed outside hold notes left_out "
    "concerns suspected_flake source",
    "asked": "id words base | head remarks",
    "reported": "id | assumptions follow_ups litter ignored ignored_commit denied subject words",
    "architect-asked": "id words sequence |",
    "told": "id words | is_for_architect base head",
    "carried-over": "id run words is_heard question saved_work |",
    "flaked": "id reason |",
    "checked": "tip result | reason findings follow_up",
    "queued": "id head | ticket seen_by_reviewer built_on",
    "verdict": "id state | reason commit summary environment discarded",
    "early-verdict": "id state | reason summary environment",
    "dependency-changed": "id dependencies |",
    "settled": "id ticket title target kind | reason commit again",
    "resolved": "id key files rebuilt choices | reasons losses older_failures proposal sequence "
    "refusals tip head needs_review is_superseded words_heard",
    "ruled": "id key | objection why_unread",
    "refused": "id key files |",
    "reset": "id afresh | ticket has_new_task",
    "continued": "id |",
    "gating": "key tickets commit | is_final skipped",
    "flaky": "key reason |",
    "gated": "key | reason setup_seconds",
    "gates-stopped": "key |",
    "pushed": "commit |",
    "overtaken": "tickets |",
    "published": "url | number is_draft",
    "pull-request-found": "url number is_draft |",
    "not-published": "reason | next is_empty",
    "feedback": "keys |",
    "replied": "id | news",
    "merged": "| missing",
    "pull-request-closed": "|",
    "branch-restored": "|",
}


def test_every_event_has_a_tag_of_its_own():
    assert sorted(event_type.TAG for event_type in get_args(Event)) == sorted(STORED)


@pytest.mark.parametrize("event_type", get_args(Event))
def test_an_event_is_stored_under_its_fixed_names_and_read_back(event_type, tmp_path):
    required, optional = (names.split() for names in STORED[event_type.TAG].split("|"))
    without_default = [
        field.name
        for field in fields(event_type)
        if field.default is MISSING and field.default_factory is MISSING
    ]
    assert without_default == required
    entry = Entry(1.5, 42, event_type(**{name: f"the {name}" for name in required + optional}))
    journal = Journal(tmp_path / "journal")
    journal.append(entry)
    stored = json.loads(journal.path.read_text())
    assert set(stored) == {"format", "time", "by", "event", *required, *optional}
    assert journal.read_new() == [entry]


def warning(text):
    return Entry(0, 0, Warned(text))


def test_a_torn_last_line_is_skipped(tmp_path):
    writer, reader = Journal(tmp_path / "journal"), Journal(tmp_path / "journal")
    writer.append(warning("one"))
    with writer.path.open("ab") as file:
        file.write(b'{"format": 1, "eve')
    assert reader.read_new() == [warning("one")]
    writer.append(warning("two"))
    assert reader.read_new() == [warning("two")]


@pytest.mark.parametrize("event", ['"novel"', '"built", "id": "a"', '"stop", "novel": 1'])
def test_an_event_that_cannot_be_read_is_never_passed_over(tmp_path, event):
    journal = Journal(tmp_path / "journal")
    journal.path.write_text(f'{{"format": 1, "time": 0, "by": 0, "event": {event}}}\n')
    for _ in range(2):
        with pytest.raises(Damaged, match="cannot be read"):
            journal.read_new()
