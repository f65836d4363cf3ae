"""Writes the schemas and the reference pages."""

from pathlib import Path

from scripts.reference import reference_pages
from scripts.schemas import schema_files

ROOT = Path(__file__).parents[1]


def generated() -> dict[str, str]:
    return schema_files() | reference_pages()


if __name__ == "__main__":
    for name, content in generated().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(content, encoding="utf-8")
