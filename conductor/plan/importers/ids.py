"""Valid workstream ids, made from other tools' ids and titles."""

import re
from collections import Counter
from unicodedata import normalize

from conductor.plan.model import is_id

_MAX_SLUG_BYTES = 32
# Leaves room for a number within the 100 bytes of an id.
_MAX_STEM_BYTES = 90


def valid_ids(originals: list[str]) -> list[str]:
    """Return a different valid id for each original: the original itself, wherever possible."""
    # An id that is made up must not be the original of a task further down the list.
    reserved = set(originals)
    taken = set()
    collisions: Counter[str] = Counter()
    ids = []
    for original in originals:
        stem = original if is_id(original) else slug(original)
        id = stem
        while id in taken or (id != original and id in reserved):
            collisions[stem] += 1
            short_stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
            id = f"{short_stem}-{collisions[stem] + 1}"
        taken.add(id)
        ids.append(id)
    return ids


def slug(text: str) -> str:
    """Join the first words of a text with hyphens."""
    words = re.findall(r"[^\W_]+", normalize("NFC", text[:200]))
    joined = "-".join(words).encode()
    if len(joined) > _MAX_SLUG_BYTES:
        # Cut at a hyphen, which may be the byte just after the limit.
        joined = joined[: _MAX_SLUG_BYTES + 1].rsplit(b"-", 1)[0]
    return joined.decode(errors="ignore") or "task"
