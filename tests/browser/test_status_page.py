from datetime import UTC, datetime

import pytest
from browser.chromium import Chromium

from fleettree.reports.status.as_html import status_html
from fleettree.reports.writing import printable
from support.addons import MARKUP, addon, all_markup, crashing, unreachable
from support.planes import eventually

pytestmark = pytest.mark.browser

FLEET = [
    addon("edge-10", "dns", labels={"region": "north"}),
    addon("edge-10", "mesh", labels={"region": "north"}),
    addon("edge-2", "dns"),
    crashing("edge-2", "mesh"),
    unreachable("edge-3", "dns"),
    addon("lab", "dns", "dev", synced=False, live="0.9", reasons=["it runs 0.9"]),
]
CLUSTERS = "tbody th"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Chromium(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def page(browser, tmp_path):
    """Opens the page of these add-ons. It must log no error, and load nothing but itself."""
    file = tmp_path / "status.html"

    def opened(addons, fragment="", title="fleet"):
        file.write_text(status_html(addons, title, datetime.now(UTC)), "utf-8")
        browser.open(file.as_uri() + fragment)
        return browser

    yield opened
    browser.evaluate("0")  # collects the events that are on their way
    assert browser.happened("Runtime.exceptionThrown", "Log.entryAdded") == []
    assert {each["request"]["url"] for each in browser.happened("Network.requestWillBeSent")} == {
        file.as_uri()
    }


def clusters(shown):
    return [each.removesuffix("prod").removesuffix("dev") for each in shown.texts(CLUSTERS)]


def test_the_matrix_has_the_worst_clusters_first(page):
    shown = page(FLEET)
    assert clusters(shown) == ["edge-2", "edge-3", "lab", "edge-10"]
    assert shown.texts("tbody td") == ["✓ 1.0", "✗ 1.0", "? unknown", "", "↻ 0.9 → 1.0", "", "✓ 1.0", "✓ 1.0"]
    assert shown.texts("#states button") == ["1unhealthy", "1unknown", "1out of sync", "3fine"]


@pytest.mark.parametrize(
    ("words", "found"), [("region=north", ["edge-10"]), ("crashloop EDGE", ["edge-2"]), ("nothing", [])]
)
def test_words_filter_by_name_label_and_reason(page, words, found):
    shown = page(FLEET)
    shown.type("#search", words)
    assert clusters(shown) == found
    assert bool(shown.texts("#empty")) == (not found)


@pytest.mark.parametrize(
    ("menu", "value", "found"),
    [
        ("#environment", "dev", ["lab"]),
        ("#addon", "mesh", ["edge-2", "edge-10"]),
        ("#order", "name", ["lab", "edge-2", "edge-3", "edge-10"]),
    ],
)
def test_menus_filter_and_order(page, menu, value, found):
    shown = page(FLEET)
    shown.choose(menu, value)
    assert clusters(shown) == found


def test_a_state_filters_and_the_address_keeps_that(page):
    shown = page(FLEET)
    shown.click("#states .unknown")
    assert clusters(shown) == ["edge-3"]
    fragment = shown.evaluate("location.hash")
    shown.open("about:blank")
    assert clusters(page(FLEET, fragment)) == ["edge-3"]


def test_a_cell_opens_to_its_objects_and_their_diff_and_escape_closes_it(page):
    shown = page(FLEET)
    shown.click("td .unhealthy")
    assert shown.texts("aside .object > div span") == ["Deployment system/mesh", "unhealthy, differs"]
    assert shown.texts("aside pre span") == ["- spec.replicas: 1", "+ spec.replicas: 2"]
    shown.press("Escape")
    assert shown.texts("aside") == []


def test_names_labels_and_messages_stay_text(page):
    shown, text = page([all_markup()], title=MARKUP), printable(MARKUP)
    shown.click("td button")
    for selector in ("h1", CLUSTERS, "aside h2", "aside .reason", "aside .object p"):
        assert shown.texts(selector) == [text]
    assert shown.texts("aside .labels span") == [f"{text}={text}"]
    assert shown.evaluate("[document.querySelectorAll('img, aside b, aside i').length, 'ran' in window]") == [
        0,
        False,
    ]


def test_a_thousand_clusters_are_drawn_as_the_reader_scrolls_and_all_can_be_found(page):
    addons = [addon(f"edge-{number}", f"app-{each}") for number in range(1000) for each in range(12)]
    shown = page([*addons, crashing("edge-999", "mesh")])
    assert shown.texts("#count") == ["1,000 of 1,000 clusters"]
    assert (len(clusters(shown)), clusters(shown)[0]) == (100, "edge-999")
    shown.evaluate("document.getElementById('matrix').scrollTop = 1e6")
    eventually(lambda: len(clusters(shown)) > 100)
    shown.type("#search", "edge-876")
    assert clusters(shown) == ["edge-876"]


def test_an_empty_fleet_has_a_page(page):
    assert page([]).texts("#count") == ["0 of 0 clusters"]
