"""Figures with their targets, as Markdown and as a JSON file that keeps the last run of each section."""

import json
import os
import platform
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most

    def row(self) -> str:
        sign, bound = ("≥", self.at_least) if self.at_most is None else ("≤", self.at_most)
        unit = self.unit if self.unit in ("", "×", "%") else f" {self.unit}"
        target = "" if bound is None else f"{sign} {bound:,g}{unit}"
        verdict = {None: "", True: "met", False: "**missed**"}[self.met]
        return f"| {self.label} | {rounded(self.value)}{unit} | {target} | {verdict} |"


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def report(path: Path | None, section: str, figures: Sequence[Figure], **conditions: Any) -> None:
    rows = (figure.row() for figure in figures)
    print(f"\n### {section}\n", "| Measure | Result | Target | |", "|---|--:|--:|---|", *rows, sep="\n")
    print(flush=True)
    if path:
        sections = json.loads(path.read_text()) if path.exists() else {}
        sections[section] = {
            "taken": datetime.now(UTC).isoformat(timespec="seconds"),
            "commit": _commit(),
            "machine": _machine(),
            **conditions,
            "figures": {figure.key: {**asdict(figure), "met": figure.met} for figure in figures},
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(sections, indent=1, ensure_ascii=False) + "\n")


def _commit() -> str | None:
    try:
        return subprocess.check_output(
            ["git", "describe", "--always", "--dirty"], cwd=ROOT, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _machine() -> dict[str, Any]:
    return {
        "cores": os.cpu_count(),
        "architecture": platform.machine(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
    }
