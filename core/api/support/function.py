"""Makes a function public: its arguments are checked, and its docstring lists them all."""

import functools
import inspect
import os
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from ...basics.allowed import Between, Flag, Rule, rule_for
from ...errors import StandwiseError, listing
from ...geo.gdal import raising
from ...runtime.addresses import without_secrets
from ...runtime.run import Run
from .shared import DESCRIPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])
_WRAPPER = textwrap.TextWrapper(92, " " * 4, " " * 8, break_on_hyphens=False)


def public(
    options: Mapping[str, Any] | None = None, **rules: Rule
) -> Callable[[Function], Function]:
    """`options` are the keywords behind **options. `rules` replace those of the same names.

    None stands for a parameter's default. The function always gets a `run` of its own, with an
    empty log and with its arguments as the settings.
    """

    def decorate(function: Function) -> Function:
        signature = _spelt_out(inspect.signature(function), options or {})
        every_rule = {name: rules.get(name) or rule_for(name) for name in signature.parameters}

        def complete(given: Mapping[str, Any]) -> dict[str, Any]:
            return {
                name: _checked(parameter, given.get(name), every_rule[name])
                for name, parameter in signature.parameters.items()
            }

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if unknown := [name for name in kwargs if name not in signature.parameters]:
                raise TypeError(
                    f"{function.__name__}() has no parameter {listing(unknown)}. Its parameters "
                    f"are {listing(signature.parameters, 60)}."
                )
            values = complete(signature.bind(*args, **kwargs).arguments)
            run = values.pop("run") or Run()
            settings = run.settings or _settings(function.__name__, values)
            with raising():
                return function(**values, run=replace(run, settings=settings, log=[], findings=[]))

        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.complete = complete  # type: ignore[attr-defined]
        checked.__doc__ = _documented(function.__doc__ or "", every_rule)
        return cast(Function, checked)

    return decorate


def with_defaults(function: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """All the arguments that a public function would get, checked."""
    return dict(function.complete(arguments))


def _spelt_out(signature: inspect.Signature, options: Mapping[str, Any]) -> inspect.Signature:
    kinds = inspect.Parameter
    own = [p for p in signature.parameters.values() if p.kind != kinds.VAR_KEYWORD]
    shared = [kinds(name, kinds.KEYWORD_ONLY, default=value) for name, value in options.items()]
    return signature.replace(parameters=[*own, *shared])


def _checked(parameter: inspect.Parameter, value: Any, rule: Rule | None) -> Any:
    value = parameter.default if value is None else value
    if value is parameter.empty:
        raise StandwiseError(f"{parameter.name.upper()} must be given.")
    return rule.checked(parameter.name.upper(), value) if rule and value is not None else value


def _settings(name: str, values: Mapping[str, Any]) -> dict[str, str]:
    def shown(value: Any) -> str:
        if isinstance(value, (list, tuple)):
            return listing(map(shown, value), 100)
        if isinstance(value, (str, int, float, os.PathLike)):
            return (
                os.fspath(value) if isinstance(value, os.PathLike) else without_secrets(str(value))
            )
        return f"a {type(value).__name__}"

    texts = {key.upper(): shown(value) for key, value in values.items() if value is not None}
    return {"Function": f"standwise.{name}"} | {key: text for key, text in texts.items() if text}


def _documented(docstring: str, rules: Mapping[str, Rule | None]) -> str:
    """The docstring ends in its own parameters. Add the shared ones, and the allowed values."""
    opening, _, own = inspect.cleandoc(docstring).partition("\nArgs:\n")
    entries = re.findall(r"^    (\w+): (.+(?:\n {8}.+)*)", own, re.M)
    descriptions = DESCRIPTIONS | {name: " ".join(text.split()) for name, text in entries}
    lines = [opening.strip(), "", "Args:"]
    for name, rule in rules.items():
        text = f"{name}: {descriptions.get(name, '')}"
        if isinstance(rule, Between):
            text += f" From {rule.low:,.10g} to {rule.high:,.10g}."
        elif rule and not isinstance(rule, Flag):
            text += f" Choose from {', '.join(rule.options)}."
        lines.append(_WRAPPER.fill(text))
    return "\n".join(lines)
