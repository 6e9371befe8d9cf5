"""Switches off each condition, rule and guard of `ownership/` and `changes/` in turn, and counts how often
a test that needs no cluster fails. It exits with 1 if a mutant survives.

Usage: python benchmarks/mutate.py [TEXT...]

With texts, it tries only the mutants whose description has one of them, such as a file's name.
"""

import ast
import copy
import importlib
import os
import sys
from pathlib import Path
from types import CodeType
from unittest import mock

import pytest
from _pytest.runner import runtestprotocol

import fleettree

PACKAGE = Path(fleettree.__file__).parent
TESTS = ("tests/ownership", "tests/changes", "--ignore=tests/changes/test_git_and_state_agree.py")
LISTS = {
    "fleettree.ownership.verdicts": ["RULES"],
    "fleettree.changes.refusals": ["UP_GUARDS", "DESTROY_GUARDS"],
}
NEIGHBOURS = {ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Lt: ast.LtE, ast.LtE: ast.Lt}


def replacements(function):
    """Yields a node of the function, and another to take its place."""
    for node in ast.walk(function):
        conditions = [node.test] if isinstance(node, ast.If | ast.IfExp) else getattr(node, "ifs", [])
        for condition in conditions:
            yield condition, ast.Constant(True)
            yield condition, ast.Constant(False)
        if isinstance(node, ast.BoolOp):
            for operand in node.values:
                yield operand, ast.Constant(isinstance(node.op, ast.And))
        if isinstance(node, ast.Compare) and type(node.ops[0]) in NEIGHBOURS:
            yield node, ast.Compare(node.left, [NEIGHBOURS[type(node.ops[0])]()], node.comparators)


def functions_in(tree, module):
    """Yields each function's syntax, with the live function."""
    for node in tree.body:
        owner = getattr(module, node.name) if isinstance(node, ast.ClassDef) else module
        for each in node.body if owner is not module else [node]:
            if isinstance(each, ast.FunctionDef):
                live = vars(owner)[each.name]
                for wrapped in ("fget", "func", "__func__", "__wrapped__"):
                    live = getattr(live, wrapped, live)
                yield each, live


def code_named(code, name):
    if code.co_qualname == name:
        return code
    inner = (code_named(each, name) for each in code.co_consts if isinstance(each, CodeType))
    return next(filter(None, inner), None)


def mutants():
    """Yields a description, and a function that makes the change in this process."""
    for name, lists in LISTS.items():
        module = importlib.import_module(name)
        for attribute in lists:
            for member in getattr(module, attribute):
                rest = tuple(each for each in getattr(module, attribute) if each is not member)
                yield (
                    f"{attribute} without {member.__name__}",
                    mock.patch.object(module, attribute, rest).start,
                )
    for file in sorted([*PACKAGE.glob("ownership/**/[!_]*.py"), *PACKAGE.glob("changes/[!_]*.py")]):
        path, tree = file.relative_to(PACKAGE), ast.parse(file.read_text())
        module = importlib.import_module(".".join(("fleettree", *path.with_suffix("").parts)))
        for function, live in functions_in(tree, module):
            for old, new in replacements(function):

                def change(tree=tree, old=old, new=new, live=live, file=file):
                    mutated = ast.fix_missing_locations(copy.deepcopy(tree, {id(old): new}))
                    code = code_named(compile(ast.unparse(mutated), file, "exec"), live.__qualname__)
                    live.__code__ = code

                yield f"{path}:{old.lineno}: {ast.unparse(old)} -> {ast.unparse(new)}", change


def passes(items, change):
    """Runs in a child process, so that the change is gone afterwards."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    change()
    for item, following in zip(items, [*items[1:], None], strict=True):
        item.repr_failure = lambda *_, **__: ""
        if any(report.failed for report in runtestprotocol(item, log=False, nextitem=following)):
            os._exit(1)
    os._exit(0)


class Mutation:
    def __init__(self):
        self.count, self.survivors = 0, []

    def pytest_runtestloop(self, session):
        assert passes(session.items, lambda: None), "the tests fail as they are"
        for description, change in mutants():
            if not any(text in description for text in sys.argv[1:] or [""]):
                continue
            self.count += 1
            # The package's own tests come first, since they are the likeliest to fail.
            package = "changes" if description.startswith(("changes", "UP_", "DESTROY_")) else "ownership"
            if passes(sorted(session.items, key=lambda item: package not in item.nodeid), change):
                self.survivors.append(description)
        return True


if __name__ == "__main__":
    os.chdir(Path(__file__).parents[1])
    mutation = Mutation()
    pytest.main(["-q", "--assert=plain", "-m", "not cluster", *TESTS], plugins=[mutation])
    for each in mutation.survivors:
        print(f"survived: {each}")
    print(f"{mutation.count} mutants, {mutation.count - len(mutation.survivors)} caught")
    sys.exit(1 if mutation.survivors or not mutation.count else 0)
