"""Prints the status."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime

from fleettree.reports.printing import show, show_json
from fleettree.reports.status.addons import Addon
from fleettree.reports.status.as_html import status_html
from fleettree.reports.status.as_markdown import status_markdown
from fleettree.reports.status.as_prometheus import status_prometheus
from fleettree.reports.status.as_text import status_text


def show_status(addons: Sequence[Addon], format: str, title: str) -> None:
    if format == "json":
        show_json({"addons": [each.as_json() for each in addons]})
    elif format == "markdown":
        show(status_markdown(addons))
    elif format == "prometheus":
        show(status_prometheus(addons, datetime.now(UTC)))
    elif format == "html":
        show(status_html(addons, title, datetime.now(UTC)))
    else:
        show(status_text(addons, shutil.get_terminal_size((160, 0)).columns))
