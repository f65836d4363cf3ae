"""Metrics and logs. Neither ever holds the text of a message."""

import logging
import sys
from datetime import UTC, datetime

import orjson
from prometheus_client import Counter, Histogram

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)

RECORDS = Counter("memstream_records", "Records that a stage finished", ["stage"])
STAGE_LATENCY = Histogram(
    "memstream_stage_latency_seconds",
    "From a batch's oldest record reaching Kafka to the stage finishing it",
    ["stage"],
    buckets=_SECONDS,
)
DEAD_LETTERS = Counter("memstream_dead_letters", "Records that a stage refused", ["stage"])
MODEL_CALLS = Counter("memstream_model_calls", "Language model calls, retries included", ["model", "outcome"])
MODEL_TOKENS = Counter("memstream_model_tokens", "Language model tokens", ["model", "direction"])
CACHE_LOOKUPS = Counter("memstream_cache_lookups", "Cache lookups", ["cache", "result"])
RECALL_LATENCY = Histogram("memstream_recall_seconds", "Time to build a context", buckets=_SECONDS)

_STANDARD_FIELDS = frozenset(logging.makeLogRecord({}).__dict__) | {"message", "asctime", "color_message"}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "event": record.getMessage(),
            **{name: value for name, value in record.__dict__.items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line, default=str).decode()


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("memstream").setLevel(level)
