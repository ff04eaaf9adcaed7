"""The grammar of the `sslkit` command. sslkit takes a second to import, so that waits until the
arguments are parsed: help and usage errors come at once."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

INTERRUPTED = 130  # A shell reports Ctrl-C so.
KINDS = {
    "text": "columns of free text",
    "image": "columns of paths of images, even if they do not end in .jpg or the like",
    "categorical": "columns of categories, even if they look like numbers",
    "numeric": "columns of numbers, even if they look like ids",
    "ignore": "columns not to learn from",
}
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
# Every command has these options, though only some let the user set them.
UNSET: dict[str, object] = {
    **dict.fromkeys(["method", "calibrate", "prior", "costs", "positive", "links", "report"]),
    **dict.fromkeys(["novelty", "suspects", "review", "probabilities", "label_studio", "by"]),
    "set": [],
    "answers": [],
    "votes": [],
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


def parser() -> Parser:
    top = Parser(prog="sslkit", description="Semi-supervised labeling of a file's rows.")
    top.set_defaults(**UNSET)
    commands = top.add_subparsers(dest="command", required=True)
    label, suggest, serve, predict = (
        commands.add_parser(name, help=job, description=f"{job.capitalize()}.", allow_abbrev=False)
        for name, job in [
            ("label", "fill in a file's missing labels, and report on the fit"),
            ("suggest", "write a sheet of the rows that are most worth labeling"),
            ("serve", "open a page to label rows in, while the rest are labeled for you"),
            ("predict", "apply a saved model to a file"),
        ]
    )
    predict.add_argument("model", metavar="MODEL", help="from label --save, or sslkit.save")
    predict.add_argument("--label", metavar="COLUMN", help="true labels, to measure the error by")
    suggest.add_argument("-n", type=_count, default=20, help="how many rows (default: 20)")
    suggest.add_argument(
        "--audit",
        type=partial(_share, is_closed=True),
        default=0.25,
        metavar="SHARE",
        help="the share of them that is drawn at random, to judge the model by (default: 0.25)",
    )
    suggest.add_argument("--by", metavar="NAME", help="with --project, who gets these rows")
    serve.add_argument("--by", metavar="NAME", help="who answers (default: your login name)")
    serve.add_argument(
        "--host",
        default="127.0.0.1",
        help="this machine's name or address, as others type it; the traffic is not encrypted "
        "(default: 127.0.0.1, which only this machine reaches)",
    )
    serve.add_argument("--port", type=_port, default=0, help="(default: a free one)")
    serve.add_argument("--no-browser", action="store_true", help="only print the page's address")
    for command in (label, suggest, serve, predict):
        _add_files(command, writes=command is not serve)
    for command in (label, suggest, serve):
        _add_training(command)

    learning = label.add_argument_group("learning").add_argument
    learning("--method", metavar="NAME", help="another classifier of sslkit's, such as LinearTSVM")
    learning(
        "--set",
        metavar="NAME=VALUE",
        help="its parameters, such as C=1 solver=annealing",
        **SEVERAL,
    )
    learning("--calibrate", action="store_true", help="fit it five more times, for probabilities")
    learning(
        "--prior",
        nargs="+",
        metavar="CLASS=SHARE",
        help="the classes' shares of the unlabeled rows; or uniform, or estimate",
    )
    learning(
        "--costs",
        nargs="+",
        metavar="CLASS=COST",
        help="the cost of missing a class, such as fraud=20; the others have 1",
    )
    learning("--positive", metavar="LABEL", help="learn from the rows with this label alone")
    learning("--links", metavar="LINKS", help="a file of pairs of linked rows, such as citations")
    learning("--save", metavar="MODEL", help="a file to keep the model in")
    learning("--report", metavar="PAGE", help="an HTML file for the report, with a map of the rows")
    for command in (label, predict):
        _add_results(command, has_labels=command is label)
    return top


def _add_files(command: argparse.ArgumentParser, *, writes: bool) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="CSV, Parquet, JSON, .xlsx, SVMlight, or a folder of images")
    if writes:
        add("-o", "--output", metavar="OUT", required=True, help="its name sets its format")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    add("--replace", action="store_true", help="in OUT, replace the results of an earlier run")
    add(
        "--no-escape",
        dest="escape",
        action="store_false",
        help="in CSV, put no apostrophe before cells that start like a formula",
    )
    add = command.add_argument_group("reading FILE").add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet, by its name or number")
    add("--unlabeled", metavar="MARK", help="what marks an unlabeled row, besides an empty cell")
    add("--label-file", metavar="FILE", help="SVMlin's labels, a line for each row")
    add("--first-index", type=int, choices=[0, 1], help="of sparse text or links, if in doubt")
    add("--dates", choices=["day-first", "month-first"], help="of dates such as 03/04/2024")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where it is in doubt")
    add("--image-dir", metavar="FOLDER", help="where paths of images start (default: beside FILE)")
    add("--encoding", default="utf-8", help="of a text file (default: utf-8)")


def _add_training(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--task",
        choices=["class", "tags", "number"],
        default="class",
        help="what a label is: one class (the default), several tags, or a number",
    )
    command.add_argument("--seed", type=int, default=0, help="for random choices (default: 0)")
    add = command.add_argument_group("what is known besides FILE's labels").add_argument
    add("--classes", metavar="LIST", help="a file of the classes, perhaps described and grouped")
    add(
        "--votes",
        metavar="COLUMN",
        help="columns with the guesses of rules, language models or people",
        **SEVERAL,
    )
    add("--project", metavar="PROJECT", help="the file that keeps all the answers")
    add("--drop-changed", action="store_true", help="withdraw its answers to rows that changed")
    add("--answers", metavar="SHEET", help="sheets from suggest, with labels filled in", **SEVERAL)
    add("--answers-encoding", metavar="ENCODING", help="of those that are not Unicode")
    add = command.add_argument_group("a table's columns").add_argument
    add("--label", metavar="COLUMN", help="the one with the labels (default: label)")
    for kind, meaning in KINDS.items():
        add(f"--{kind}", metavar="COLUMN", help=meaning, **SEVERAL)
    add("--weights", metavar="COLUMN", help="the one with each label's weight")
    add(
        "--embed",
        action="append",
        metavar="MODEL",
        help="a pretrained model for texts, such as all-MiniLM-L6-v2, or for images, such as "
        "facebook/dinov2-small; twice for both",
    )


def _add_results(command: argparse.ArgumentParser, *, has_labels: bool) -> None:
    add = command.add_argument_group("more columns in OUT").add_argument
    add("--probabilities", action="store_true", help="probability:CLASS, for each class or tag")
    add("--novelty", action="store_true", help="novelty: how likely a row is of no labeled class")
    if has_labels:
        add("--suspects", action="store_true", help="suspect_label: whether a label looks wrong")
    add(
        "--review",
        nargs="?",
        type=_share,
        const=0.05,
        metavar="SHARE",
        help="needs_review: rows to check, so that at most this share of the others is wrong "
        "(default: 0.05)",
    )
    add(
        "--label-studio",
        nargs=2,
        metavar=("NAME", "TO_NAME"),
        help="write OUT as pre-annotations, for the <Choices> of this name and toName",
    )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _share(text: str, is_closed: bool = False) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not (0 < share < 1 or (is_closed and share in (0, 1))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share between 0 and 1, such as 0.05")
    return share


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        from sslkit_app.command import run

        return run(options)
    except KeyboardInterrupt:
        print("sslkit: interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # The files are written, and nobody reads the rest of the report.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 0


def script() -> NoReturn:
    """Run as a program, which when it is told to stop removes its drafts, as after Ctrl-C."""
    for stop in signal.Signals:
        # Under nohup, SIGHUP is ignored, and must stay so.
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    if parser().parse_args().quiet or not sys.stderr.isatty():
        os.environ["TQDM_DISABLE"] = "1"  # for the bars of pretrained models
    sys.exit(main())


if __name__ == "__main__":
    script()
