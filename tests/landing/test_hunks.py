"""The checks on one resolved file."""

import pytest

from conductor.git.trees import MARKER_SIZE
from conductor.landing.conflict.hunks import check_hunks


def check(target, base, ticket, resolved, removed=""):
    """Each letter is a line. Around the hunk, `<` and `>` merged cleanly."""

    def lines(letters):
        return "".join(f"line_{ord(letter)}\n" for letter in letters)

    markers = [sign * MARKER_SIZE + "\n" for sign in "<|=>"]
    parts = zip(["<", target, base, ticket, ">"], [*markers, ""], strict=True)
    conflict = "".join(lines(letters) + marker for letters, marker in parts)
    original = lines(f"<{base}>{removed}")
    return check_hunks("f", conflict.encode(), original.encode(), lines(resolved).encode())


@pytest.mark.parametrize("resolved", ["<ab>", "<ba>"])
def test_keeping_both_additions_needs_no_remark(resolved):
    findings = check("a", "", "b", resolved)
    assert (findings.refusals, findings.choices) == ([], [])


@pytest.mark.parametrize(
    ("resolved", "words"),
    [
        ("<a>", "drops the ticket's added lines"),
        ("<b>", "drops the target's added lines"),
        ("<ab", "loses lines that had merged cleanly"),
        ("<ab>r", "brings back lines"),
    ],
)
def test_what_is_refused(resolved, words):
    (refusal,) = check("a", "", "b", resolved, removed="r").refusals
    assert words in refusal


@pytest.mark.parametrize(
    ("target", "resolved", "words"),
    [
        ("a", "<a>", "against the ticket's side in f, dropping"),
        ("a", "<b>", "against the target's side in f, dropping"),
        ("", "<b>", "against the target's side in f, keeping"),
    ],
)
def test_preferring_one_edit_of_a_line_is_allowed_and_named(target, resolved, words):
    findings = check(target, "o", "b", resolved)
    (choice,) = findings.choices
    assert words in choice and findings.refusals == []
