"""From no label to a labeled file of tickets: what does choosing the rows gain over chance?"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sslkit import SemiSupervisedClassifier, suggest

TOPICS = {
    "billing": "invoice charge payment receipt bill price fee tax statement amount",
    "login": "password login account locked reset username code access email verify",
    "delivery": "parcel delivery courier late tracking address shipped arrive lost package",
    "refund": "refund return money back exchange credit unwanted send label reimburse",
    "crash": "crash error freezes screen app update bug slow restart blank",
    "cancel": "cancel subscription close end renewal stop plan leave contract notice",
}
FILLER = "hello please help my the today again why still thanks order need since cannot"


def made_up_tickets(n: int = 300) -> pd.DataFrame:
    """Return tickets of common and rare topics, each with a word that may be off its topic."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, len(TOPICS) + 1)
    targets = rng.choice(list(TOPICS), n, p=shares / shares.sum())

    def ticket(topic: str) -> str:
        sources = (TOPICS[topic], 3), (" ".join(TOPICS.values()), 1), (FILLER, 4)
        words = [word for source, count in sources for word in rng.choice(source.split(), count)]
        return " ".join(rng.permutation(words))

    return pd.DataFrame({"text": list(map(ticket, targets)), "target": targets})


def read_tickets(file: Path, n_classes: int | None) -> pd.DataFrame:
    """Return the file's rows that have a target, of a random few of its classes if asked."""
    read = pd.read_parquet if file.suffix.lower() in (".parquet", ".pq") else pd.read_csv
    tickets = read(file)
    if not {"text", "target"} <= set(tickets):
        raise SystemExit(f"{file} needs the columns text and target, and has {list(tickets)}.")
    classes = np.random.default_rng(0).permutation(sorted(set(tickets["target"].dropna())))
    return tickets[tickets["target"].isin(classes[:n_classes])]


def errors_of(
    tickets: pd.DataFrame, batch: int, rounds: int, seed: int, *, at_random: bool
) -> list[float]:
    """Return the share of all tickets that have a wrong label after each round."""
    texts, truth = tickets["text"], tickets["target"].astype(str).to_numpy(object)
    y, rng = np.full(len(truth), None), np.random.default_rng(seed)
    model, errors = SemiSupervisedClassifier(warm_start=True, random_state=seed), []
    for _ in range(rounds):
        if at_random:
            rows = rng.choice(np.flatnonzero(pd.isna(y)), batch, replace=False)
        elif hasattr(model, "classes_"):
            rows = model.suggest(batch)
        else:
            rows = suggest(texts, batch, y, random_state=seed)
        y[rows] = truth[rows]  # The true column stands in for the person.
        has_classes = len(set(y) - {None}) > 1
        guesses = model.fit(texts, y).transduction_ if has_classes else truth[rows[0]]
        errors.append(float(np.mean(guesses != truth)))
    return errors


def draw(errors: pd.DataFrame, title: str, credit: str) -> Figure:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, color in zip(errors, ["tab:blue", "0.55"], strict=True):
        axes.plot(100 * errors[name], "o-", color=color, label=name)
    axes.set(xlabel="labels", ylabel="tickets with a wrong label (%)", title=title, ylim=(0, None))
    axes.set_xticks(errors.index[:: 1 + len(errors) // 12])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.supxlabel(credit, x=0.99, ha="right", fontsize="x-small", color="0.4")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="CSV or Parquet with text and target (default: made up)")
    add("-o", "--output", default="tickets.png", help="the plot to write")
    add("--classes", type=int, help="keep only so many classes, drawn at random")
    add("--batch", type=int, default=20, help="labels a round")
    add("--rounds", type=int, default=3)
    add("--seeds", type=int, default=1, help="runs to average")
    add("--credit", default="", help="the data's source, to print under the plot")
    args = parser.parse_args()

    tickets = read_tickets(args.file, args.classes) if args.file else made_up_tickets()
    if not 0 < args.batch * args.rounds <= len(tickets):
        parser.error(f"--batch times --rounds must be from 1 to the {len(tickets):,} tickets")
    errors = pd.DataFrame(index=pd.Index(args.batch * np.arange(1, args.rounds + 1), name="labels"))
    for name, at_random in {"picked by suggest": False, "picked at random": True}.items():
        runs = [
            errors_of(tickets, args.batch, args.rounds, seed, at_random=at_random)
            for seed in range(args.seeds)
        ]
        errors[name] = np.mean(runs, axis=0)
    print(errors.to_string(float_format="{:.1%}".format))
    title = f"{len(tickets):,} tickets of {tickets['target'].nunique()} classes"
    draw(errors, title, args.credit).savefig(args.output, dpi=110)


if __name__ == "__main__":
    main()
