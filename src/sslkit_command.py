"""The grammar of the `sslkit` command. It stands outside the package, whose import takes a second,
so that help and usage errors come at once."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

INTERRUPTED = 130  # as a shell reports Ctrl-C
KINDS = {
    "text": "columns of free text",
    "categorical": "columns of categories, even if they look like numbers",
    "numeric": "columns of numbers, even if they look like ids",
    "ignore": "columns not to learn from",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


def parser() -> Parser:
    top = Parser(prog="sslkit", description="Semi-supervised labeling of a file's rows.")
    commands = top.add_subparsers(dest="command", required=True)
    label, suggest, predict = (
        commands.add_parser(name, help=job, description=f"{job.capitalize()}.", allow_abbrev=False)
        for name, job in [
            ("label", "fill in a file's missing labels, and report on the fit"),
            ("suggest", "write a sheet of the rows that are most worth labeling"),
            ("predict", "apply a saved model to a file"),
        ]
    )
    predict.add_argument("model", metavar="MODEL", help="from label --save, or sslkit.save")
    suggest.add_argument("-n", type=_count, default=20, help="how many rows (default: 20)")
    for command in (label, suggest, predict):
        _add_files(command)
    for command in (label, suggest):
        _add_training(command)

    learning = label.add_argument_group("learning").add_argument
    learning("--method", metavar="NAME", help="another classifier of sslkit's, such as LinearTSVM")
    learning(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="its parameters, such as C=1 solver=annealing",
    )
    learning("--calibrate", action="store_true", help="fit it five more times, for probabilities")
    learning(
        "--prior",
        nargs="+",
        metavar="CLASS=SHARE",
        help="the classes' shares of the unlabeled rows; or uniform, or estimate",
    )
    learning("--save", metavar="MODEL", help="a file to keep the model in")
    return top


def _add_files(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Parquet, or SVMlight, LIBSVM or SVMlin text")
    add("-o", "--output", metavar="OUT", required=True, help="the CSV or TSV file to write")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    add("--replace", action="store_true", help="replace FILE's predicted and confidence, in OUT")
    add = command.add_argument_group("reading FILE").add_argument
    add("--unlabeled", metavar="MARK", help="what marks an unlabeled row, besides an empty cell")
    add("--label-file", metavar="FILE", help="SVMlin's labels, a line for each row")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where it is in doubt")
    add("--encoding", default="utf-8", help="of a text file (default: utf-8)")


def _add_training(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", type=int, default=0, help="for random choices (default: 0)")
    add = command.add_argument_group("labels from sheets").add_argument
    add(
        "--answers",
        nargs="+",
        action="extend",
        default=[],
        metavar="SHEET",
        help="sheets from suggest, with labels filled in",
    )
    add("--answers-encoding", metavar="ENCODING", help="of those that are not Unicode")
    add = command.add_argument_group("a table's columns").add_argument
    add("--label", metavar="COLUMN", help="the one with the labels (default: label)")
    for kind, meaning in KINDS.items():
        add(f"--{kind}", nargs="+", action="extend", default=[], metavar="COLUMN", help=meaning)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        from sslkit.cli import run

        return run(options)
    except KeyboardInterrupt:
        print("sslkit: interrupted.", file=sys.stderr)
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
