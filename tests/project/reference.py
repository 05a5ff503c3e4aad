"""The parts of the docs that come from the code. `make reference` writes them."""

import re
from pathlib import Path

import click

from zuno_api.app import routes
from zuno_api.errors import STATUS
from zuno_cli.main import zuno
from zuno_proto.directory import ENDPOINTS, LEDGERS, TOPICS

DOCS = Path(__file__).parents[2] / "docs"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def cli(command=zuno, name="zuno", parent=None):
    context = click.Context(command, parent, name, terminal_width=96)
    text = f"{'#' * min(3, max(2, len(context.command_path.split())))} {context.command_path}\n\n"
    text += f"```\n{command.get_help(context)}\n```\n\n"
    if isinstance(command, click.Group):
        children = {}
        for child in command.list_commands(context):
            children.setdefault(command.get_command(context, child), child)
        text += "".join(cli(*child, context) for child in children.items())
    return text


def bus():
    def name(subject):
        return f"`{subject.service}.{subject.name}`"

    def kind(model):
        return f"`{model.__name__}`"

    endpoints = [
        [name(each), kind(each.request), kind(each.reply), ", ".join(each.callers)]
        for each in sorted(ENDPOINTS, key=name)
    ]
    topics = [[name(each), kind(each.message), ", ".join(each.listeners)] for each in TOPICS]
    ledgers = [[name(each), kind(each.message), ", ".join(each.writers)] for each in LEDGERS]
    return "\n".join(
        [
            table(["Endpoint", "Request", "Reply", "Callers"], endpoints),
            table(["Topic", "Message", "Listeners"], topics),
            table(["Ledger", "Record", "Writers"], ledgers),
        ]
    )


def http():
    codes = [
        [str(status), ", ".join(f"`{code}`" for code in STATUS if STATUS[code] == status)]
        for status in sorted(set(STATUS.values()))
    ]
    operations = [
        [f"`{method.upper()} {path}`", " ".join(operation["description"].split("\n\n")[0].split())]
        for path, methods in sorted(routes().openapi()["paths"].items())
        for method, operation in methods.items()
    ]
    return (
        f"{table(['Status', 'Code'], codes)}\n## Routes\n\n{table(['Route', 'Does'], operations)}"
    )


PAGES = {"cli.md": cli, "bus.md": bus, "http.md": http}


def current(page):
    return GENERATED.sub(lambda _: PAGES[page](), (DOCS / page).read_text())


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current(page))
