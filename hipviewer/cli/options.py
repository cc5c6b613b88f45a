"""Turns a command's function into what typer needs: its settings as options, and its writes guarded."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from hipviewer.errors import HipviewerError, OutputExists, SettingNeeded
from hipviewer.files import InputFiles, output_rules
from hipviewer.settings import Setting, Settings

OUTPUT = "output"
"""Marks a path that is written, as in `Annotated[Path, typer.Option(), OUTPUT]`. Any other is an input."""

Force = Annotated[bool, typer.Option("--force", help="Replace files that exist, but never an input.")]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Share the work on the Dask cluster of this scheduler: tcp://HOST:8786."
    ),
]


class Without:
    """Leaves settings out of a command, as in `Annotated[TrainSettings, Without("search")]`."""

    def __init__(self, *names: str) -> None:
        self.names = names


class OptionGroup:
    """The base of a dataclass whose fields are options that several commands share."""


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """`function`, with an option for each field of a parameter that is a `Settings` or an `OptionGroup`."""
    declared: dict[str, inspect.Parameter] = {}
    shared: dict[str, type[OptionGroup]] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.annotation in OptionGroup.__subclasses__():
            shared[name] = parameter.annotation
            declared |= inspect.signature(parameter.annotation).parameters
        else:
            declared[name] = parameter
    groups = {name: found for name, each in declared.items() if (found := _settings_of(each.annotation))}
    parameters = [_keyword("context", typer.Context)]
    for name, parameter in declared.items():
        if name in groups:
            parameters += [_option(field, setting) for field, setting in groups[name][1].items()]
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(function)
    def command(context: typer.Context, **arguments: Any) -> None:
        options = {parameter.name: parameter.opts[0] for parameter in context.command.params}
        try:
            for name, (kind, settings) in groups.items():
                values = {
                    field: setting.from_option(arguments.pop(field)) for field, setting in settings.items()
                }
                arguments[name] = kind(**values)
            inputs = InputFiles(_input_paths(declared, arguments))
            for name, group in shared.items():
                arguments[name] = group(
                    **{own: arguments.pop(own) for own in inspect.signature(group).parameters}
                )
            with output_rules(overwrite=arguments.get("force", False), inputs=lambda: inputs):
                function(**arguments)
        except OutputExists as refusal:
            remedy = "Choose another name, or add --force." if "force" in options else "Choose another name."
            raise HipviewerError(f"{refusal} {remedy}") from refusal
        except SettingNeeded as refusal:
            if refusal.setting not in options:
                raise
            raise HipviewerError(f"{refusal} The option is {options[refusal.setting]}.") from refusal

    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _settings_of(annotation: Any) -> tuple[type[Settings], dict[str, Setting]] | None:
    kind, *marks = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    if not (get_origin(kind) is None and inspect.isclass(kind) and issubclass(kind, Settings)):
        return None
    left_out = {name for mark in marks if isinstance(mark, Without) for name in mark.names}
    settings = kind.declared().items()
    return kind, {name: setting for name, setting in settings if setting.option and name not in left_out}


def _option(name: str, setting: Setting) -> inspect.Parameter:
    flag, default = setting.option, setting.default
    kind = str if setting.parse else setting.type
    if kind is bool and default:
        flag = f"{flag}/{setting.negated_option}"
    if setting.parse and default is not None:
        default = setting.option_text(default)
    metavar = setting.metavar or "|".join(map(str, setting.choices or ()))
    option = typer.Option(flag, metavar=metavar or {int: "N", float: "X"}.get(kind), help=setting.help)
    return _keyword(name, Annotated[kind | None if default is None else kind, option], default)


def _keyword(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _input_paths(declared: Mapping[str, inspect.Parameter], arguments: Mapping[str, Any]) -> Iterator[Path]:
    for name, value in arguments.items():
        if name != "output" and OUTPUT not in get_args(declared[name].annotation):
            values = value if isinstance(value, list) else [value]
            yield from (path for path in values if isinstance(path, Path))
