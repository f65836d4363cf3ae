"""`memstream` with changes that only a benchmark wants.

BENCHMARK_LAYOUT (JSON, a list of stages for each process) replaces the layout of `up`.
BENCHMARK_FOLDS, a file from tune_ranking.py, answers each user with weights that were fitted without them.
BENCHMARK_VECTORS and BENCHMARK_READINGS replace the models for stored texts: see stand_in.py.
"""

import json
import os
import sys
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from memstream.cli import main
from memstream.local.stack import run_stack

COMMAND = (sys.executable, "-m", "benchmarks.harness.launcher")
ANYONE = ""  # in a file of folds, stands for every user that it does not name


def _with_held_out_weights(folds: Path) -> AbstractContextManager[object]:
    """Requests must come one at a time."""
    from memstream.recall.search import weights
    from memstream.recall.service import Recaller

    by_user, recall = json.loads(folds.read_text()), Recaller.recall

    async def with_weights(self: Recaller, request: Any, **options: Any) -> Any:
        own = by_user.get(request.user_id) or by_user[ANYONE]
        weights.MESSAGE_WEIGHTS.update(own["message"])
        weights.ANSWER_WEIGHTS.update(own["answer"])
        weights.BEARING_WEIGHTS.update(own["bearing"])
        return await recall(self, request, **options)

    return patch.object(Recaller, "recall", with_weights)


if __name__ == "__main__":
    # As `main` does, which comes too late once NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with ExitStack() as changes:
        if sys.argv[1] == "serve" and (folds := os.environ.get("BENCHMARK_FOLDS")):
            changes.enter_context(_with_held_out_weights(Path(folds)))
        if sys.argv[1] == "up":
            changes.enter_context(
                patch("memstream.local.stack.run_stack", partial(run_stack, command=COMMAND))
            )
            if layout := os.environ.get("BENCHMARK_LAYOUT"):
                changes.enter_context(
                    patch(
                        "memstream.stream.app.stage_groups", return_value=dict(enumerate(json.loads(layout)))
                    )
                )
        elif vectors := os.environ.get("BENCHMARK_VECTORS"):
            from benchmarks.harness.stand_in import StandIn, prepared_reading

            encoder = partial(StandIn, vectors=vectors)
            changes.enter_context(patch("memstream.providers.embedders.onnx.OnnxEncoder", encoder))
            if readings := os.environ.get("BENCHMARK_READINGS"):
                read = prepared_reading(readings)
                changes.enter_context(patch("memstream.language.reader.service.Reader.read", read))
        main()
