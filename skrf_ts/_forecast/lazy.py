"""A value that is worked out when it is first needed."""

from collections.abc import Callable
from threading import Lock
from typing import Any


class Lazy[Value]:
    """Threads and copies all see one value, even if working it out is random."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute: Callable[[], Value] | None = compute
        self._lock = Lock()

    @classmethod
    def of(cls, value: Value) -> Lazy[Value]:
        return cls(lambda: value)

    def get(self) -> Value:
        with self._lock:
            if self._compute is not None:
                self._value = self._compute()
                self._compute = None  # It may hold a whole history.
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy.of, (self.get(),)
