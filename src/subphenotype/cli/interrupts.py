"""Stopping on Ctrl-C, and on a request to terminate."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_RETRY_SECONDS = 0.05


@contextmanager
def interruptible() -> Iterator[None]:
    """End the block with ``KeyboardInterrupt`` on either signal, so that drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    asked = threading.Event()
    earlier_hook = sys.unraisablehook

    def stop(*_: object) -> NoReturn:
        asked.set()
        raise KeyboardInterrupt

    def ask_again(lost: Any) -> None:
        # An exception raised in a finaliser, or in one of the compiler's callbacks, goes nowhere.
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(_RETRY_SECONDS, interrupt_main).start()
        elif not asked.is_set():
            earlier_hook(lost)

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    sys.unraisablehook = ask_again
    try:
        yield
    except Exception as error:
        if asked.is_set():  # an interrupted import can fail as something else
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = earlier_hook
        for number, handler in earlier.items():
            signal.signal(number, handler)
