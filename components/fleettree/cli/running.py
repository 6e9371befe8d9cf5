"""What the commands that run the engine share: progress, the question, the report and the exit code."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field

import typer

from fleettree.cli import run_reports, terminal
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.runner.events import FLEET_WIDE, Report
from fleettree.runner.interrupts import forwarding_interrupts
from fleettree.runner.operations import Operation
from fleettree.runner.project import Project


@dataclass
class Session:
    """One command's run."""

    project: Project
    yes: bool
    previewing: bool = False
    report: Report = field(default_factory=Report)
    more_json: Json = field(default_factory=dict)

    def run(
        self,
        act: Callable[[Operation], Report],
        variables: Mapping[str, str],
        *,
        checkpoints: bool = False,
        delete_recovered: bool = False,
    ) -> Report:
        """Prints the summary, and exits unless the run has succeeded."""
        with terminal.showing_progress(previewing=self.previewing) as progress, forwarding_interrupts():
            operation = Operation(
                project=self.project,
                variables={name: value for name, value in variables.items() if value},
                progress=progress,
                confirm=None if self.yes else terminal.ask,
                checkpoints=checkpoints,
                delete_recovered=delete_recovered,
            )
            self.report = act(operation)
        run_reports.show_summary(self.report, planned=self.previewing)
        if not self.report.succeeded:
            raise typer.Exit(1)
        return self.report


@contextmanager
def session(project: Project, *, yes: bool, as_json: bool = False) -> Iterator[Session]:
    """With `as_json`, all text goes to standard error, and a refusal too gives a JSON report."""
    started, environment = Session(project, yes), project.environment_name
    if not as_json:
        yield started
        return
    try:
        with redirect_stdout(sys.stderr):
            yield started
    except FleetError as error:
        started.report.succeeded = False
        started.report.errors[FLEET_WIDE].append(str(error))
        run_reports.show_json(started.report, environment, **started.more_json)
        raise
    except typer.Exit:
        run_reports.show_json(started.report, environment, **started.more_json)
        raise
    run_reports.show_json(started.report, environment, **started.more_json)
