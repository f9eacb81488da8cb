"""The commands and their options, which are made from the fields of ``Settings``."""

import argparse
import inspect
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, NoReturn

from subphenotype import __version__
from subphenotype.core.errors import InputError, require, suggestion
from subphenotype.core.roles import Roles
from subphenotype.core.timing import Timing
from subphenotype.core.visiting import VISITING, Visiting
from subphenotype.workflows.options import COMPARING, EVALUATE, Options
from subphenotype.workflows.settings import COHORT_KEYS, Settings

DEMO_FOLDER = "subphenotype-demo"

_FIELDS = {field.name: field for field in fields(Settings)}
_HELP = {
    name: " ".join(text.split())
    for owner in (Roles, Timing, Visiting, Options, Settings)
    for name, text in re.findall(
        r"^(\w+) : .*\n((?:    .*\n?)+)", inspect.getdoc(owner) or "", re.M
    )
}
_PLACEHOLDERS = {
    **dict.fromkeys(["id", "labels", "group", "site", "outcome", "treatment"], "COL"),
    **dict.fromkeys(["imputations", "repeats", "null_draws", "seed", "jobs"], "N"),
    **dict.fromkeys(["features", "exclude", "continuous", "categorical", "ordinal"], "COLS"),
    **dict.fromkeys(["adjust", "confounders", "residualize", "match", "signature_exclude"], "COLS"),
    "weights": "COL=W",
    **dict.fromkeys(["convert", "visit_convert"], "COL=HOW"),
    **dict.fromkeys(["codebook", "limits", "patients", "validation", "imputed"], "FILE"),
    **dict.fromkeys(["time", "variable", "value"], "COL"),
    **dict.fromkeys(["visit_time", "visit_origin"], "COL"),
    "visits": "FILE",
    "visit_scale": "RATIO",
    "visit_strata": "COLS",
    **dict.fromkeys(["visit_grid", "horizons"], "TIMES"),
    "landmark": "TIME",
    "reference": "LABEL",
    "encoding": "NAME",
    "window": "START:END",
    "bin": "WIDTH",
    "min_complete": "N",
    "formats": "pdf,png",
    "scheduler": "ADDRESS",
    "missing_codes": "CODES",
    "where": "COL=VALUE",
    "survival": "TIME:STATUS",
    "censored": "VALUE",
    "set": "NAME=VALUE",
    "missing": "use|drop",
    "matrix": "distance|similarity",
}
_OUTCOMES = ("outcome", "survival", "censored", "treatment", "adjust")
_CONFOUNDS = ("site", "confounders")
_APART = ("labels", *_OUTCOMES, *_CONFOUNDS)
_COLUMNS = [f.name for f in fields(Roles) if f.name not in _APART] + ["sheet", "transpose"]
_SEARCH = [field.name for field in fields(Options)]
_SEARCH = [name for name in _SEARCH if name not in (*VISITING, *COMPARING)]
_NEGATIVE = re.compile(r"-[\d.]")
_MODEL = "A model's .zip file, or a results folder for its first solution."


class _Parser(argparse.ArgumentParser):
    """Raises its usage errors, so that they are printed as every other error is."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **keywords)

    def error(self, message: str) -> NoReturn:
        sentence = f"{message[0].upper()}{message[1:]}{'' if message.endswith('?') else '.'}"
        raise InputError(f"{sentence} See `{self.prog} --help`.")

    def add_settings(self, title: str, names: Iterable[str], note: str | None = None) -> None:
        group = self.add_argument_group(title, note)
        for name in names:
            form: dict[str, Any] = {"action": "append", "metavar": _PLACEHOLDERS.get(name)}
            if _FIELDS[name].type == bool | None:
                form = {"action": argparse.BooleanOptionalAction}
            group.add_argument(_flag(name), help=_HELP.get(name, "").replace("%", "%%"), **form)

    def add_roles(self, comparing: Sequence[str] = ()) -> None:
        lists = "Lists are comma-separated, may be repeated, and take globs such as Var*."
        self.add_settings("columns", _COLUMNS, lists)
        self.add_settings("repeated measures", [field.name for field in fields(Timing)])
        self.add_settings("confounds", _CONFOUNDS)
        self.add_settings("outcomes", [*_OUTCOMES, *comparing])

    def add_output(self, placeholder: str, text: str, **keywords: Any) -> None:
        self.add_argument("--out", metavar=placeholder, help=text, **keywords)
        self.add_argument("--overwrite", action="store_true", help="Replace an earlier result.")
        self.add_argument("--quiet", action="store_true", help="Show no progress.")
        if placeholder == "DIR":
            self.add_settings("figures", ["formats"])
            self.add_settings("running on Dask", ["scheduler"])


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The function that the command line asks for, as ``module:name``, and its keywords."""
    program, commands = _build()
    found, unknown = program.parse_known_args(_with_negatives_attached(arguments))
    given = vars(found)
    parser = commands.get(given.pop("command", ""), program)
    if unknown:
        flags = re.findall(r"--[\w-]+", parser.format_help())
        hint = suggestion(unknown[0].partition("=")[0], flags) if unknown[0][:1] == "-" else ""
        parser.error(f'"{unknown[0]}" is not expected here{"." * bool(hint)}{hint}')
    if parser is program:
        program.error(f"give a command: {', '.join(commands)}")
    for name in given.keys() & _FIELDS.keys() - {"data"}:
        if isinstance(given[name], list):
            given[name] = _joined(name, given[name])
    return given.pop("function"), given


def _build() -> tuple[_Parser, dict[str, _Parser]]:
    program = _Parser(
        prog="subphenotype",
        description="Find patient subgroups, test whether they are real, and assign new patients.",
        epilog="Start with `subphenotype demo`. Each command has its own --help.",
    )
    program.add_argument("--version", action="version", version=f"subphenotype {__version__}")
    commands = program.add_subparsers(title="commands", dest="command", metavar="COMMAND")

    def command(name: str, module: str, usage: str, text: str) -> _Parser:
        prog = f"subphenotype {name}"
        parser = commands.add_parser(
            name, prog=prog, usage=f"{prog} {usage}", help=text, description=text
        )
        parser.set_defaults(function=f"{module}:{name}_command")
        return parser

    demo = command(
        "demo", "studies", "[--out DIR] [options]", "Try discover on real breast-cancer data."
    )
    demo.add_output("DIR", f"The results folder. By default {DEMO_FOLDER}.", default=DEMO_FOLDER)
    demo.add_settings("search", _SEARCH)

    look = command("inspect", "inspection", "DATA [options]", "Show how a file is read.")
    look.add_argument("data", metavar="DATA", help=_HELP.get("data"))
    look.add_argument(
        "--write-study",
        metavar="FILE",
        nargs="?",
        const="study.toml",
        help="Draft a commented study file for `subphenotype run`. By default study.toml.",
    )
    look.add_roles()

    discover = command(
        "discover",
        "studies",
        "DATA --out DIR [options]",
        "Find subgroups, judge them and write a report.",
    )
    discover.add_argument("data", metavar="DATA", help=_HELP.get("data"))
    discover.add_output("DIR", "The results folder.", required=True)
    discover.add_roles(COMPARING)
    discover.add_settings("follow-up", VISITING)
    discover.add_settings("other cohorts", ["validation"])
    discover.add_settings("your own matrix", ["matrix"])
    discover.add_settings("search", [*_SEARCH, "imputed", "names"])

    evaluate = command(
        "evaluate",
        "studies",
        "DATA --labels COL --out DIR [options]",
        "Judge and describe groups made anywhere else.",
    )
    evaluate.add_argument("data", metavar="DATA", help=_HELP.get("data"))
    evaluate.add_output("DIR", "The results folder.", required=True)
    evaluate.add_settings(
        "groups", ["labels"], "The verdict, profiles and classifier also need --features."
    )
    evaluate.add_roles(COMPARING)
    evaluate.add_settings(
        "checks",
        [name for name in EVALUATE if name not in COMPARING],
        "--method names the one that made the groups; k-means stands in for it.",
    )

    assign = command(
        "assign",
        "models",
        "MODEL DATA --out FILE.csv [options]",
        "Place new patients with a saved model.",
    )
    assign.add_argument("model", metavar="MODEL", help=_MODEL)
    assign.add_argument("data", metavar="DATA", help=_HELP.get("data"))
    assign.add_output("FILE.csv", "The file to write, with a row per patient.", required=True)
    assign.add_argument(
        "--keep-columns", action="store_true", help="Copy DATA's columns beside the clusters."
    )
    roles = ("id", "sheet", "transpose", "encoding", "where", "missing_codes", "convert")
    assign.add_settings(
        "columns", roles, "The model knows the features, its id and its missing codes."
    )
    assign.add_settings(
        "repeated measures", ["patients"], "The model knows the window, bins and limits."
    )
    assign.add_argument(
        "--until", metavar="TIME", help="Use only the start of each trajectory, such as 4 hours."
    )
    assign.add_settings(
        "your own matrix", ["matrix"], "A row per new patient, and a column per training patient."
    )
    assign.add_settings("running", ["jobs"], "A long file is assigned a part at a time.")

    validate = command(
        "validate",
        "studies",
        "MODEL DATA --out DIR [options]",
        "Say whether a model's subgroups replicate in another cohort.",
    )
    validate.add_argument("model", metavar="MODEL", help=_MODEL)
    validate.add_argument("data", metavar="DATA", help=_HELP.get("data"))
    validate.add_output("DIR", "The results folder.", required=True)
    validate.add_settings(
        "columns and checks",
        [*(name for name in COHORT_KEYS if name != "data"), "matrix", "jobs"],
        "The model knows the features, its id, its missing codes and how to prepare records.",
    )

    rename = command("rename", "models", "MODEL NUMBER=NAME ...", "Name a model's clusters.")
    rename.add_argument("model", metavar="MODEL", help=_MODEL)
    rename.add_argument(
        "naming", metavar="NUMBER=NAME", nargs="+", help="Such as 1=Inflamed. 1= removes a name."
    )

    run = command(
        "run", "studies", "STUDY.toml --out DIR [options]", "Run a whole study from one file."
    )
    run.add_argument("study", metavar="STUDY.toml", help="Such as a results folder's study.toml.")
    run.add_output("DIR", "The results folder.", required=True)
    run.add_settings(
        "search",
        [*_SEARCH, *COMPARING, "imputed", "names"],
        "An option replaces the file's setting.",
    )
    return program, commands.choices


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _with_negatives_attached(arguments: Sequence[str]) -> list[str]:
    """argparse would take the ``-1,-9999`` of ``--missing-codes -1,-9999`` for an option."""
    flags = set(map(_flag, _FIELDS))
    attached: list[str] = []
    for argument in map(str, arguments):
        if attached and attached[-1] in flags and _NEGATIVE.match(argument):
            attached[-1] += f"={argument}"
        else:
            attached.append(argument)
    return attached


def _joined(name: str, values: list[str]) -> str:
    """A repeated list option adds to the list. Any other may not contradict itself."""
    if name != "window" and re.match("tuple|dict", str(_FIELDS[name].type)):
        return ",".join(values)
    require(len(set(values)) == 1, f"{_flag(name)} is given twice, but takes one value. Keep one.")
    return values[0]
