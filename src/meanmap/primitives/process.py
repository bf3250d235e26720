"""Settings that belong to the whole process, held only while some job needs them."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class SharedSetting:
    """A context that jobs may enter from any threads. The first in enters `setting`, and the last leaves it.

    If each job saved and restored for itself, one that overlapped another would restore the changed value.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._held, self._jobs = setting, ExitStack(), 0
        self._new_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._held.enter_context(self._setting())
            self._jobs += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._held.close()
