"""The commands of Calc's menu that run in the engine. To add one, add an entry to `MENU_COMMANDS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from xlcostml.hosts import commands
from xlcostml.hosts.jobs import Job


@dataclass(frozen=True)
class MenuCommand:
    """A menu item, in `submenu` if that is given. `start_job` returns a job for a workbook or a `LiveSheet`.

    `start_job` takes no argument if `selection_mode` is "none", and otherwise a `Selection`. For "columns"
    and "wbs", the user first confirms it in the dialog of that name, whose button reads `button_label`.
    """

    title: str
    start_job: Callable[..., Job[Any]]
    selection_mode: Literal["columns", "wbs", "cell", "none"]
    button_label: str = ""
    submenu: str = ""


MENU_COMMANDS = {
    "compare": MenuCommand("Compare all methods", commands.start_report, "columns", "Compare"),
    **{
        f"fit={key}": MenuCommand(
            f"{method.title} (CML_{key})",
            partial(commands.start_fit, method_name=key),
            "columns",
            "Fit",
            submenu="Fit one method",
        )
        for key, method in commands.FIT_METHODS.items()
    },
    "rollup": MenuCommand("Roll up", commands.start_rollup_report, "wbs", "Roll up"),
    "cer": MenuCommand("Document CER", commands.start_cer_sheet, "cell"),
    "check": MenuCommand("Check data", commands.start_check_sheet, "columns", "Check"),
    **{
        f"template={name}": MenuCommand(
            title, partial(commands.start_template, name), "none", submenu="Templates"
        )
        for name, title in commands.get_template_titles().items()
    },
    "help": MenuCommand("List the functions", commands.start_help_sheet, "none"),
}
