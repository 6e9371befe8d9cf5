"""Templates that would run for long or fill the memory. Most tests lower the limit of time."""

import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleettree.errors import BadInput, Location
from fleettree.formats import limits
from fleettree.templating import watchdog
from fleettree.templating.go import templates as go
from fleettree.templating.jinja import templates as jinja
from fleettree.templating.watchdog import OverLimit, unwatched, within_limits

TOO_SLOW = "takes more than 0.2 s of processor time, which is the limit"
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


@pytest.fixture(autouse=True)
def little_time(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEMPLATE_SECONDS", 0.2)


def render(text, **context):
    return jinja.render(text, context, Location("t.j2"))


@pytest.mark.parametrize(
    "text",
    [
        ENDLESS,
        "{% set all = range(90000) | list %}{% for a in all %}{% if -1 in all %}{% endif %}{% endfor %}",
        "{{ range(99999) | batch(1) | sum(start=[]) | length }}",
    ],
)
def test_a_slow_jinja_template_is_stopped_at_its_line(text):
    with pytest.raises(BadInput, match=f"^t.j2:2: template: {TOO_SLOW}$"):
        render(f"\n{text}")


@pytest.mark.parametrize("text", ["{{ uniq (until 200000) }}", "{{ range 9999999999 }}{{ end }}"])
def test_a_slow_go_template_is_stopped(text):
    with pytest.raises(BadInput, match=f"^Go template: {TOO_SLOW}$"):
        go.render(text, {})


@pytest.mark.parametrize(
    "text",
    [
        '{{ printf "%2000000000d" 1 }}',
        '{{ printf "%.*f" 2000000000 1.5 }}',
        '{{ printf (repeat 9999 "%[1]s") (repeat 999999 "a") }}',
        '{{ wrapWith 1 (repeat 999999 "b") (repeat 9999 "a") }}',
        '{{ $a := repeat 40000000 "a" }}{{ len (cat $a $a $a) }}',
    ],
)
def test_go_text_that_is_too_long_is_refused_before_it_is_made(text, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEMPLATE_SECONDS", 5)
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match="more than 64 MiB"):
            go.render(text, {})
        assert tracemalloc.get_traced_memory()[1] < limits.MAX_RENDERED_CHARACTERS
    finally:
        tracemalloc.stop()


def test_a_template_that_fills_the_memory_is_stopped():
    """Runs in a process of its own, since the limit counts from the process's peak."""
    program = """
from fleettree.errors import Location
from fleettree.formats import limits
limits.MAX_TEMPLATE_MEMORY = 32 * limits.MIB
from fleettree.templating.jinja.templates import render
render("{{ range(9999) | map('center', 9999) | length }}", {}, Location("t"))
"""
    # Started by a shell, because on Linux a child begins with its parent's peak.
    command = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, program]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "t:1: template: takes more than 32 MiB of memory" in done.stderr


def test_a_stopped_template_is_not_run_again_for_the_next_cluster():
    started = []
    for cluster in ("a", "b"):
        with pytest.raises(BadInput, match=TOO_SLOW):
            render("{{ start(cluster) }}" + ENDLESS, start=started.append, cluster=cluster)
    assert started == ["a"]


def test_only_the_slow_one_of_two_threads_is_stopped():
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(render, ENDLESS + "in a thread")
        while not slow.done():
            assert render("{{ 1 + 1 }}") == "2"
        assert TOO_SLOW in str(slow.exception())
        assert pool.submit(render, "{{ 1 + 2 }}").result() == "3"


def test_what_a_template_asks_of_the_outside_is_not_its_time():
    def ask():
        with unwatched():
            end = time.process_time() + 0.4
            while time.process_time() < end:
                pass
        return "answer"

    assert render("{{ ask() }}", ask=ask) == "answer"


class SlowToFinalize:
    """Python drops an exception that is raised in a finalizer, and so it drops the stop."""

    def __del__(self):
        end = time.process_time() + 5
        while time.process_time() < end:
            pass


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("loops_after_it", [0, 100_000_000])
def test_a_stop_that_a_finalizer_swallows_still_holds(loops_after_it):
    finished = []

    def run():
        SlowToFinalize()
        for _ in range(loops_after_it):
            pass
        finished.append(loops_after_it)

    with pytest.raises(OverLimit, match=TOO_SLOW):
        within_limits(f"swallowed {loops_after_it}", run)
    assert not any(finished)
    assert render("{% for a in range(99999) %}{% endfor %}next") == "next"


def test_a_stopped_template_gets_no_more_stops_while_it_is_being_released(monkeypatch):
    release = watchdog._watchdog.release

    def release_some_ticks_later():
        time.sleep(0.1)
        return release()

    monkeypatch.setattr(watchdog._watchdog, "release", release_some_ticks_later)
    with ThreadPoolExecutor(1) as pool:
        assert TOO_SLOW in str(pool.submit(render, ENDLESS + "released late").exception())


def test_a_stop_that_lands_in_the_release_leaves_nothing_watched(monkeypatch):
    def stop_once():
        monkeypatch.undo()
        raise watchdog._Stop

    monkeypatch.setattr(watchdog._watchdog, "release", stop_once)
    with pytest.raises(OverLimit):
        within_limits("stopped in the release", str)
    assert threading.get_ident() not in watchdog._watchdog._running
