"""Speed and scale, each figure against its target. Starts its own Kafka, Postgres and memstream."""

import argparse
import signal
import sys
import time
import traceback
from pathlib import Path

from benchmarks.harness.bench import Bench
from benchmarks.harness.datasets import Copies, load
from benchmarks.harness.installation import running_services
from benchmarks.harness.results import Figure, report
from benchmarks.sections.chat import chat
from benchmarks.sections.idle import idle
from benchmarks.sections.latency import recall
from benchmarks.sections.lengths import folds, lists
from benchmarks.sections.model import live_calls, model
from benchmarks.sections.peers import peers
from benchmarks.sections.scopes import filters, tenants
from benchmarks.sections.sizes import huge, sizes
from benchmarks.sections.throughput import ceiling, growth, ingest, memory, replay

# In the order in which they run, so that neighbours share an installation.
SECTIONS = {
    section.__name__: section
    for section in (
        idle,
        ingest,
        recall,
        chat,
        filters,
        replay,
        peers,
        ceiling,
        growth,
        folds,
        lists,
        sizes,
        huge,
        memory,
        tenants,
        model,
        live_calls,
    )
}
EVERYDAY = ["ingest", "recall", "replay", "ceiling"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:<12}{run.__doc__}" for name, run in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help="LoCoMo's JSON, or NAME.events.jsonl beside its questions")
    parser.add_argument("sections", nargs="*", help=f"names, or all (default: {' '.join(EVERYDAY)})")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; the targets are for 1")
    parser.add_argument("--output", type=Path, help="a JSON file, in which these sections are replaced")
    parser.add_argument("--peers", type=Path, help="the folder with the environments mem0 and hindsight")
    parser.add_argument("--folds", type=Path, help="held-out weights from tune_ranking.py, for peers")
    parser.add_argument("--release", type=Path, help="a checkout of the first release, for ceiling")
    parser.add_argument("--slow-queries", type=int, default=10, help="for Hindsight's reranker (default: 10)")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.sections) - {"all", *SECTIONS}:
        parser.error(f"there is no section {min(unknown)}")
    if "peers" in arguments.sections and not arguments.peers:
        parser.error("the section peers needs --peers")
    if arguments.scale < 0.05 or arguments.slow_queries < 1:
        parser.error("--scale must be at least 0.05, and --slow-queries at least 1")
    if "all" in arguments.sections:
        arguments.sections = [name for name in SECTIONS if name != "peers" or arguments.peers]
    return arguments


def main() -> None:
    arguments, failed = _arguments(), []
    dataset = load(arguments.data)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with running_services() as services:
        bench = Bench(services, Copies(dataset), arguments.scale, arguments.peers, arguments.slow_queries)
        bench.release = arguments.release and arguments.release.resolve()
        bench.folds = arguments.folds
        try:
            for name in filter((arguments.sections or EVERYDAY).__contains__, SECTIONS):
                started = time.monotonic()
                figures: list[Figure] = []
                try:
                    figures.extend(SECTIONS[name](bench))
                except Exception:  # noqa: BLE001 - the other sections are still worth their minutes
                    failed.append(name)
                    traceback.print_exc()
                    bench.stop(show_logs=True)
                seconds = round(time.monotonic() - started)
                conditions = {"data": dataset.name, "scale": arguments.scale, "seconds": seconds}
                report(arguments.output, name, figures, **conditions, complete=name not in failed)
                print(f"{name} {'FAILED after' if name in failed else 'took'} {seconds} s", file=sys.stderr)
        finally:
            bench.stop()
    if failed:
        sys.exit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
