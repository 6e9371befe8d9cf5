import re
from datetime import UTC, datetime

from markdown_it import MarkdownIt

from fleettree.reports.status.as_html import status_html
from fleettree.reports.status.as_markdown import status_markdown
from fleettree.reports.status.as_prometheus import status_prometheus
from fleettree.reports.status.as_text import status_text
from fleettree.reports.writing import printable
from support.addons import MARKUP, addon, all_markup, crashing, unreachable

NOW = datetime(2030, 1, 1, tzinfo=UTC)
FLEET = [addon("a", "dns"), crashing("a", "mesh"), unreachable("b", "dns"), unreachable("b", "mesh")]
LABEL = r'([a-z]+)="((?:[^"\\\n]|\\[\\"n])*)"'


def samples(text):
    """Reads Prometheus's text format by its grammar, and fails on any line that is not in it."""
    found = []
    for line in text.removesuffix("\n").split("\n"):
        if not line.startswith(("# HELP ", "# TYPE ")):
            whole = re.fullmatch(rf"(?P<name>\w+)(?P<labels>\{{(?:{LABEL},?)+\}})? (?P<value>\d+)", line)
            labels = {k: re.sub(r"\\(.)", r"\1", v) for k, v in re.findall(LABEL, whole["labels"] or "")}
            found.append((whole["name"], labels, int(whole["value"])))
    return found


def test_text_is_a_matrix_and_then_each_reason_once():
    assert [line.rstrip() for line in str(status_text(FLEET, 80)).splitlines()][:-1] == [
        "prod",
        "cluster  dns    mesh",
        "a        ✓ 1.0  ✗ 1.0",
        "b        ?      ?",
        "",
        "✗ mesh on a: Deployment system/mesh is not ready: CrashLoopBackOff",
        "? dns, mesh on b: b is unreachable",
        "",
    ]


def test_columns_that_do_not_fit_go_on_below():
    lines = str(status_text([addon("a", f"a-long-name-{number}") for number in range(12)], 60)).splitlines()
    assert max(map(len, lines[:-1])) <= 60
    assert sum(line.count("✓ 1.0") for line in lines) == 12


def test_a_thousand_clusters_that_look_alike_share_a_row():
    addons = [addon(f"edge-{number}", f"edge-{number}-dns") for number in range(1000)]
    lines = str(status_text(addons, 80)).splitlines()
    assert lines[1].split() == ["cluster", "<cluster>-dns"]
    assert lines[2] == "edge-0, edge-1, edge-2 and 997 more  ✓ 1.0"


def test_the_page_holds_what_clusters_have_in_common_once():
    addons = [addon(f"edge-{number}", f"app-{each}") for number in range(1000) for each in range(12)]
    assert len(status_html(addons, "fleet", NOW)) < 200_000


def test_an_unreachable_add_on_is_not_healthy_in_the_metrics():
    found = samples(status_prometheus(FLEET, NOW))
    of_b = {
        name: value
        for name, labels, value in found
        if (labels.get("cluster"), labels.get("name")) == ("b", "dns")
    }
    assert of_b == {
        f"fleettree_addon_{name}": int(name == "info") for name in ("healthy", "synced", "known", "info")
    }
    assert found[-1] == ("fleettree_status_timestamp_seconds", {}, NOW.timestamp())


def test_markup_stays_a_labels_text_in_the_metrics():
    _, labels, _ = samples(status_prometheus([all_markup()], NOW))[3]
    assert {labels[each] for each in ("environment", "cluster", "name", "live", "reason")} == {
        printable(MARKUP)
    }


def test_markup_stays_code_in_markdown():
    blocks = MarkdownIt().enable("table").parse(status_markdown([all_markup()]))
    tokens = [each for block in blocks for each in block.children or [block]]
    assert {each.type for each in tokens if "@team" in each.content or "<img" in each.content} == {
        "code_inline",
        "fence",
    }
    assert sum(each.type == "td_open" for each in blocks) == 2


def test_markup_sends_no_escape_to_a_terminal():
    assert not {"\x1b", "\u202e"} & set(str(status_text([all_markup()], 80)))
