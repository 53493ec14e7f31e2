"""How commands appear in `--help`: in groups, with an example, and with no type beside a switch."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

Declaration = Callable[..., int]


class PlainCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_switches(super().get_params(ctx))


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_switches(super().get_params(ctx))


class Section:
    """Commands that are listed together, in the order in which they are declared."""

    def __init__(self, title: str | None = None) -> None:
        self.title = title
        self._commands: list[tuple[Declaration, dict[str, Any]]] = []

    def command(
        self, example: str, name: str | None = None, hidden: bool = False
    ) -> Callable[[Declaration], Declaration]:
        def declare(function: Declaration) -> Declaration:
            details = {"name": name, "epilog": f"Example: conductor {example}", "hidden": hidden}
            self._commands.append((function, details))
            return function

        return declare

    def add_to(self, app: typer.Typer) -> None:
        for function, details in self._commands:
            app.command(cls=PlainCommand, rich_help_panel=self.title, **details)(function)


def _without_types_of_switches(parameters: list[Any]) -> list[Any]:
    """typer prints `<bool>` beside every switch, its own `--help` included."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters
