"""`sslkit serve` opens a page to label rows in.

The server answers in a thread of its own. This one fits, so that Ctrl-C ends a fit at once.
"""

import getpass
import html
import sys
import threading
import warnings
import webbrowser
from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from sslkit_app.command.method import estimator_for
from sslkit_app.command.training import TrainingData, opened
from sslkit_app.command.wording import say
from sslkit_app.page.desk import Desk
from sslkit_app.page.fitter import Fitter

SWITCH_INTERVAL = 0.0005  # A request waits so long for a fit's Python, each time it has done I/O.


def serve(options: Namespace) -> str:
    """Serve until the user interrupts, and return the summary."""
    if not find_spec("tornado"):
        raise ImportError("The page needs more packages: pip install 'sslkit[serve]'.")
    from sslkit_app.page.server import serving

    if options.task == "number":
        raise ValueError("The page is for classes and tags. For a number, use `sslkit suggest`.")
    estimator_for(options)  # It refuses options that do not go together.
    options.project = options.project or _project_beside(options)
    with (
        warnings.catch_warnings(record=True) as caught,
        opened(options, needs_labels=False) as file,
        TemporaryDirectory() as folder,
    ):
        data = TrainingData.read(file, options, least_classes=0)
        data.project.verbose = False
        fitter = Fitter(data, options, Path(folder))
        for warning in caught:
            say("warning", warning.message)
        sys.setswitchinterval(SWITCH_INTERVAL)
        desk = Desk(data, fitter, options, options.by or getpass.getuser())
        with serving(desk, options.host, options.port) as address, suppress(KeyboardInterrupt):
            print(f"Label {file.name} at {address}", flush=True)
            if not options.quiet:
                print(f"Each answer is saved in {options.project}. Ctrl-C stops.", flush=True)
            if sys.stdout.isatty() and not options.no_browser:
                _open_browser(address, Path(folder))
            fitter.run()
    count = len(data.project.standing)
    return f"\nRows answered in {options.project}: {count:,}. The same command goes on from there."


def _project_beside(options: Namespace) -> str:
    path = Path(options.file)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"{path} is a pipe or a device. Name a --project to keep the answers in.")
    label = "".join(letter if letter.isalnum() else "_" for letter in options.label or "label")
    return f"{path if path.name.strip('.') else path.resolve()}.{label.lower()}.sqlite"


def _open_browser(address: str, folder: Path) -> None:
    """Go through a private file, since other users can read a program's arguments."""
    page = folder / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">', "utf-8")
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
