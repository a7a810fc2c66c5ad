"""Template workbooks of live CML_ formulas, saved with the engine's results as cached values."""

from dataclasses import dataclass
from importlib import import_module

from xlcostml.tables.names import find_name_index


@dataclass(frozen=True)
class Template:
    """A template's `title`, and its `name`, which is also the module that defines its `write_template`."""

    name: str
    title: str


TEMPLATES = {
    template.name: template
    for template in (
        Template("my_estimate", "My estimate: paste a table and a case"),
        Template("nuclear_plants", "Nuclear plants: from data to a defended estimate"),
        Template("program_estimate", "Program estimate: from history to a budget by year"),
        Template("learning_curve", "Learning curve: from past lots to the next ones"),
        Template("bus_cost", "Spacecraft buses: the Beyond Regression paper"),
        Template("software_sustainment", "Software sustainment: the linear regression slides"),
        Template("analogies", "Analogies: descriptions, families and overruns"),
        Template("self_check", "Self-check: pass or fail for each function"),
    )
}


def find_template(name: str) -> Template:
    """Return the template `name`, with or without an .xlsx suffix. Raises `InputError` if it is unknown."""
    return list(TEMPLATES.values())[find_name_index(name.removesuffix(".xlsx"), list(TEMPLATES), "template")]


def render_template(name: str) -> bytes:
    """Return the template `name` as the content of an .xlsx file."""
    from xlcostml.workbooks.live.writer import LiveWorkbookWriter

    template = find_template(name)
    workbook = LiveWorkbookWriter(template.title)
    import_module(f"{__name__}.{template.name}").write_template(workbook)
    return workbook.to_bytes()
