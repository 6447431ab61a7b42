"""Writing a report: each table and figure as files, and one self-contained page."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2

from tabbench.files import atomic_path, write_csv
from tabbench.report.drawing import Picture
from tabbench.report.tables import Table

# Lists the last report's files, so that stale ones can go and a user's own are never touched.
MANIFEST = ".report_files"
_PIXELS_PER_INCH = 100


class _Image(NamedTuple):
    name: str
    title: str
    caption: str
    png: str
    width: int
    folded: bool


def _write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _save_table(table: Table, folder: Path) -> list[Path]:
    markdown, latex, csv = (folder / f"{table.name}.{suffix}" for suffix in ("md", "tex", "csv"))
    _write_text(markdown, table.markdown())
    _write_text(latex, table.latex())
    write_csv(table.frame(), csv)
    return [markdown, latex, csv]


def _save_picture(picture: Picture, folder: Path) -> tuple[list[Path], _Image]:
    png, pdf = (folder / f"{picture.name}.{suffix}" for suffix in ("png", "pdf"))
    with atomic_path(png) as partial:
        picture.figure.savefig(partial, format="png")
    picture.figure.set_layout_engine("none")  # keeps the layout just made
    with atomic_path(pdf) as partial:
        picture.figure.savefig(partial, format="pdf", metadata={"CreationDate": None})
    encoded = base64.b64encode(png.read_bytes()).decode()
    width = round(_PIXELS_PER_INCH * picture.figure.get_figwidth())
    return [png, pdf], _Image(picture.name, picture.title, picture.caption, encoded, width, picture.folded)


def _remove_stale(output_dir: Path, written: list[Path]) -> None:
    manifest = output_dir / MANIFEST
    names = {f"{path.parent.name}/{path.name}" for path in written}
    stale = set(manifest.read_text(encoding="utf-8").splitlines()) - names if manifest.exists() else set()
    for path in [*output_dir.glob("tables/*"), *output_dir.glob("figures/*")]:
        if f"{path.parent.name}/{path.name}" in stale:
            path.unlink()
    _write_text(manifest, "\n".join(sorted(names)))


def write_report(
    output_dir: Path, summary: str, cautions: list[str], sections: dict[str, Iterable[Table | Picture]]
) -> Path:
    """Save every item that holds anything. Returns the page's path."""
    written: list[Path] = []
    shown: dict[str, list[Table | _Image]] = {}
    for heading, items in sections.items():
        for item in items:
            if isinstance(item, Picture):
                paths, image = _save_picture(item, output_dir / "figures")
                written += paths
                shown.setdefault(heading, []).append(image)
            elif item.parts:
                written += _save_table(item, output_dir / "tables")
                shown.setdefault(heading, []).append(item)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = output_dir / "report.html"
    _write_text(
        page, templates.get_template("page.html.jinja").render(summary=summary, cautions=cautions, sections=shown)
    )
    _remove_stale(output_dir, written)
    return page
