"""A small cache of the values that were used last.

`functools.lru_cache` on a method would keep its object alive, and with it git's open pack files.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

MOST_KEPT = 16


class Recent(Generic[Key, Value]):
    def __init__(self) -> None:
        self._values: dict[Key, Value] = {}

    def get(self, key: Key, make: Callable[[Key], Value]) -> Value:
        value = self._values.pop(key, None)
        if value is None:
            value = make(key)
        self.put(key, value)
        return value

    def put(self, key: Key, value: Value) -> None:
        self._values[key] = value
        if len(self._values) > MOST_KEPT:
            oldest = next(iter(self._values))
            del self._values[oldest]
