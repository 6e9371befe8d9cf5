"""The Jinja environment: templates reach the data that they are given, and nothing else."""

from collections.abc import Mapping
from functools import partial
from string import Formatter
from typing import Any

from jinja2 import TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Cycler, Namespace
from jinja2.visitor import NodeTransformer

from fleettree.errors import FleetError
from fleettree.formats.limits import MAX_INTEGER_BITS, VALUE_OVERHEAD
from fleettree.formats.wording import did_you_mean
from fleettree.templating.jinja import filters
from fleettree.templating.jinja.values import Missing, defined, printed, weighed
from fleettree.templating.sizes import check_length, check_widths, checked, joined
from fleettree.templating.unknown import Unknown

_PADDING_METHODS = {"center", "ljust", "rjust", "zfill"}
_TEXT_METHODS = {
    *("capitalize", "casefold", "count", "endswith", "find", "index", "isalnum", "isalpha", "isascii"),
    *("isdecimal", "isdigit", "islower", "isnumeric", "isspace", "isupper", "lower", "lstrip", "partition"),
    *("removeprefix", "removesuffix", "rfind", "rindex", "rpartition", "rsplit", "rstrip", "split"),
    *("splitlines", "startswith", "strip", "swapcase", "title", "upper"),
}
_METHODS = (
    (str, _TEXT_METHODS),
    (Mapping, {"get", "items", "keys", "values"}),
    (list | tuple, {"count", "index"}),
)
_JINJA_OBJECTS = (LoopContext, Namespace, Cycler, Macro)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})
    concat = staticmethod(joined)

    def __init__(self) -> None:
        # Unoptimized, and with a finalizer that wants the context, Jinja runs nothing while it compiles.
        super().__init__(
            undefined=Missing,
            keep_trailing_newline=True,
            optimized=False,
            finalize=pass_context(lambda _, value: printed(value)),
        )
        del self.globals["lipsum"]
        self.globals["dict"] = lambda *args, **kwargs: weighed(dict(*args, **kwargs))
        self.tests = filters.tests()
        # No template can spell a name with a space, so these are for _Guarding alone.
        self.filters = filters.filters() | {
            " weighed": weighed,
            " method": self._method,
            " concat": lambda *values: joined(map(printed, values)),
        }

    def guarded(self, tree: nodes.Template) -> nodes.Template:
        _Guarding(self).visit(tree)
        tree.set_environment(self)
        return tree

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Data has keys and items only. Its methods exist where they are called."""
        if isinstance(obj, _JINJA_OBJECTS):
            return super().getattr(obj, argument)
        if isinstance(defined(argument), Unknown):
            return argument
        if isinstance(defined(obj), Mapping | list | tuple | str | range | Unknown):
            try:
                return obj[argument]
            except (TypeError, LookupError):
                pass
        # The groupby filter makes named tuples.
        if isinstance(obj, tuple) and argument in getattr(obj, "_fields", ()):
            return getattr(obj, argument)
        return self.undefined(obj=obj, name=argument)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def _method(self, obj: Any, name: str) -> Any:
        if isinstance(obj, Unknown):
            return partial(_unknown_method, obj, name)
        if any(isinstance(obj, kind) and name in names for kind, names in _METHODS):
            return getattr(obj, name)
        if isinstance(obj, str) and name in _PADDING_METHODS:
            return partial(_padded, obj, name)
        if isinstance(obj, str) and name in ("format", "join", "replace"):
            own: Any = {"format": self._format, "join": _join, "replace": filters.replace}[name]
            return partial(own, obj)
        if isinstance(obj, dict | list) and not name.startswith("_") and hasattr(obj, name):
            raise FleetError(f"{name}() is not available: a template cannot change its data")
        return self.getitem(obj, name)

    def _format(self, text: str, /, *args: Any, **kwargs: Any) -> str:
        filters.check_format_specs(spec or "" for _, _, spec, _ in Formatter().parse(text))
        return _Formatter(self).vformat(text, args, kwargs)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(function, Macro):
            for argument in (*args, *(value for key, value in kwargs.items() if not key.startswith("_"))):
                defined(argument)
        return checked(super().call(context, defined(function), *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        defined(left), defined(right)
        if operator == "%" and isinstance(left, str):
            return checked(filters.percent_format(left, right))
        if isinstance(left, Unknown) or isinstance(right, Unknown):
            return _with_unknown(operator, left, right)
        if operator in ("*", "**"):
            _check_growth(operator, left, right)
        result = checked(super().call_binop(context, operator, left, right))
        return weighed(result) if operator == "*" else result


class _Formatter(SandboxedFormatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(filters.format_argument(value), conversion)


def _join(separator: str, items: Any) -> str:
    return joined(map(printed, items), separator)


def _padded(text: str, method: str, *args: Any) -> Any:
    check_widths(args)
    return getattr(text, method)(*args)


def _unknown_method(value: Unknown, name: str, /, *args: Any, **_: Any) -> Any:
    if name == "items":
        return filters.unknown_items(value)
    return value[args[0]] if name == "get" and args else value


def _with_unknown(operator: str, left: Any, right: Any) -> Any:
    if operator == "+" and (isinstance(left, str) or isinstance(right, str)):
        return joined(map(printed, (left, right)))
    return left if isinstance(left, Unknown) else right


def _check_growth(operator: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() + right.bit_length() if operator == "*" else (left.bit_length() - 1) * right
        if bits > MAX_INTEGER_BITS:
            raise FleetError(f"makes a number of more than {MAX_INTEGER_BITS} bits, which is the limit")
    for repeated, times in ((left, right), (right, left)):
        if isinstance(repeated, str | list | tuple) and isinstance(times, int):
            check_length(len(repeated) * times * (1 if isinstance(repeated, str) else VALUE_OVERHEAD))


class _Guarding(NodeTransformer):
    """Routes through filters what Jinja's sandbox has no hook for."""

    def __init__(self, environment: Sandbox) -> None:
        self._environment = environment

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        super().generic_visit(node)
        match node:
            case nodes.Include() | nodes.Import() | nodes.FromImport() | nodes.Extends():
                raise TemplateSyntaxError("a template cannot read other files", node.lineno)
            # Inside an `if`, Jinja would notice these only once the branch is taken, and lose the line.
            case nodes.Filter() if node.name not in self._environment.filters:
                raise _unknown("filter", node, self._environment.filters)
            case nodes.Test() if node.name not in self._environment.tests:
                raise _unknown("test", node, self._environment.tests)
            case nodes.Call(node=nodes.Getattr() as method):
                node.node = _through(" method", method.node, nodes.Const(method.attr))
            case nodes.CondExpr(expr2=None):
                node.expr2 = nodes.Const("")
            case nodes.Concat():
                return _through(" concat", *node.nodes)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return _through(" weighed", node)
        return node


def _unknown(sort: str, node: nodes.Filter | nodes.Test, known: Mapping[str, Any]) -> TemplateSyntaxError:
    hint = did_you_mean(node.name, filter(str.isidentifier, known))
    return TemplateSyntaxError(f"there is no {sort} named {node.name}{hint}", node.lineno)


def _through(name: str, value: nodes.Node, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)
