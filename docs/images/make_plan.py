"""Draws plan.svg from a real tree and plan of the starter fleet: python docs/images/make_plan.py"""

import io
import re
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI

from fleettree.reports.review.as_text import review_text
from fleettree.reports.review.base_revision import base_revision
from fleettree.reports.review.comparison import review
from fleettree.reports.tree import tree_text
from fleettree.runner.project import Project
from fleettree.starter import write_project

CLUSTERS = 120


def start_fleet(root: Path) -> None:
    write_project(root)
    model = (root / "stacks/dev/edge-1.yaml").read_text()
    for number in range(4, CLUSTERS + 1):
        (root / f"stacks/dev/edge-{number}.yaml").write_text(model.replace("edge-1", f"edge-{number}"))
    git = ["git", "-c", "user.name=fleettree", "-c", "user.email=fleettree@example.com"]
    for arguments in (["init"], ["add", "--all"], ["commit", "--message=Start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)


def edit(file: Path, old: str, new: str) -> None:
    file.write_text(file.read_text().replace(old, new))


def draw(root: Path, console: Console) -> None:
    console.print("$ fleettree tree --cluster edge-7", style="bold green")
    console.print(tree_text(Project(root, "dev").plan(), ["edge-7"]))
    edit(root / "stacks/dev/edge-7.yaml", "core-addons: enabled", "core-addons: disabled")
    edit(root / "stacks/shared/core-addons.yaml", "metrics:1.4.0", "metrics:1.5.0")
    console.print("\n$ fleettree plan  [dim]# after changing one label and one image[/]", style="bold green")
    plan = Project(root, "dev").plan()
    with base_revision(plan.environment, "dev", None) as base:
        console.print(review_text(review(base, plan, "dev")))


if __name__ == "__main__":
    console = Console(record=True, width=104, file=io.StringIO(), highlight=False)
    with tempfile.TemporaryDirectory() as scratch:
        start_fleet(Path(scratch))
        draw(Path(scratch), console)
    picture = console.export_svg(title="fleettree", theme=MONOKAI, unique_id="plan")
    # rich's template loads a font from the web.
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    picture = picture.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")
    Path(__file__).with_name("plan.svg").write_text(picture, "utf-8")
