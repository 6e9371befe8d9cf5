"""What users' programs and scripts can depend on, as flat facts that a later release may only add to."""

import enum
import inspect
import json
import subprocess
import sys
import typing

import typer.main

import fleettree
import fleettree.cli
import fleettree.sandbox
import fleettree.sandbox.stand_ins


def command_line(root, *arguments):
    command = [sys.executable, "-P", "-c", "from fleettree.cli import main; main()", *arguments]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    return done.returncode, done.stdout


def command_facts(command=None, name="fleettree"):
    command = command or typer.main.get_command(fleettree.cli._application())
    for parameter in command.params:
        for spelling in parameter.opts:
            yield f"{name} {spelling}"
        if isinstance(parameter.default, enum.Enum):
            yield from (f"{name} {parameter.opts[0]} {choice}" for choice in type(parameter.default))
    for word, below in getattr(command, "commands", {}).items():
        yield f"{name} {word}"
        yield from command_facts(below, f"{name} {word}")


def document_facts(root):
    schema = json.loads(command_line(root, "schema")[1])
    for model, definition in schema["definitions"].items():
        for field, rules in definition.get("properties", {}).items():
            default = rules.get("default")
            yield f"{model}.{field}" + ("" if isinstance(default, dict) else f" = {json.dumps(default)}")


def python_facts():
    for module in (fleettree, fleettree.sandbox, fleettree.sandbox.stand_ins):
        for name in module.__all__:
            yield from _member_facts(f"{module.__name__}.{name}", getattr(module, name))


def _member_facts(name, member):
    yield name
    if inspect.isfunction(member) or inspect.ismethod(member):
        yield from (f"{name}({argument})" for argument in _arguments(member))
    elif inspect.isclass(member):
        ours = [each for each in member.__mro__ if each.__module__.startswith("fleettree")]
        for attribute in {attribute for each in ours for attribute in vars(each)}:
            if attribute == "__init__" or not attribute.startswith("_"):
                yield from _member_facts(f"{name}.{attribute}", getattr(member, attribute))


def _arguments(function):
    for name, parameter in inspect.signature(function).parameters.items():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            yield from typing.get_args(parameter.annotation)[0].__annotations__
        elif name != "self":
            yield name


def key_facts(name, value):
    """The keys of a JSON report, at every depth but inside users' own objects."""
    if isinstance(value, list):
        for each in value:
            yield from key_facts(name, each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{name}.{key}"
            if key not in ("object", "release", "before", "after"):
                yield from key_facts(name if key == "children" else f"{name}.{key}", each)


def report_facts(root):
    for command in (["plan"], ["render"], ["tree"], ["why", "edge-1"], ["shards"]):
        report = json.loads(command_line(root, *command, "--format=json")[1])
        yield from key_facts(f"{command[0]} json", report)


def all_facts(root):
    return {*command_facts(), *document_facts(root), *python_facts(), *report_facts(root)}
