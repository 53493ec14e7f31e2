"""A Landlock ruleset that also keeps signals inside the sandbox, which the library's cannot.

The library is installed only on Linux, so this is imported only when a ruleset is needed.
"""

import ctypes

from landlock import Ruleset, landlock_abi_version
from landlock.plumbing import RulesetAttr, get_create_ruleset

FIRST_VERSION_WITH_SCOPES = 6
SCOPE_SIGNAL = 1 << 1


class _Attributes(ctypes.Structure):
    """The kernel's `landlock_ruleset_attr`. An older kernel accepts later fields that are 0."""

    _fields_ = [
        ("handled_access_fs", ctypes.c_uint64),
        ("handled_access_net", ctypes.c_uint64),
        ("scoped", ctypes.c_uint64),
    ]


class ScopedRuleset(Ruleset):  # type: ignore[misc]  # The library has no types.
    def __post_init__(self) -> None:
        attributes = _Attributes(handled_access_fs=self.restrict_rules)
        if landlock_abi_version() >= FIRST_VERSION_WITH_SCOPES:
            attributes.scoped = SCOPE_SIGNAL
        pointer = ctypes.cast(ctypes.pointer(attributes), ctypes.POINTER(RulesetAttr))
        descriptor = get_create_ruleset()(pointer, ctypes.sizeof(attributes), 0)
        object.__setattr__(self, "_fd", descriptor)  # The library's class is frozen.
