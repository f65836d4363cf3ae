"""Work in a thread that, unlike an executor's, does not keep the program alive after Ctrl-C."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def in_background(work: Callable[[], None]) -> Future[None]:
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
        except BaseException as error:  # noqa: BLE001 - raised again by whoever reads the future
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, daemon=True).start()
    return outcome
