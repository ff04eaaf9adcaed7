"""OUT has every row and cell of the input, and `predicted` has the label's type."""

import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

N = 30
SIZES = [5 * (i % 2) + i / 50 for i in range(N)]
TRUTH = ["a", "b"] * (N // 2)
FRAME = pd.DataFrame({"size": SIZES, "label": TRUTH[:8] + [None] * (N - 8)})
WRITE = {
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "parquet": lambda frame, name: frame.to_parquet(name),
    "jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "xlsx": lambda frame, name: frame.to_excel(name, index=False, engine="xlsxwriter"),
}


def records(name):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def predicted(name):
    if name.endswith("parquet"):
        return pq.read_table(name)["predicted"].to_pylist()
    if name.endswith("jsonl"):
        return [record["predicted"] for record in records(name)]
    return pd.read_excel(name, dtype=object)["predicted"].tolist()


@pytest.mark.parametrize(
    ("suffix", "classes"),
    [
        ("parquet", [False, True]),
        ("parquet", [0.5, 1.5]),
        ("jsonl", [3, 7]),
        ("jsonl", ["3", "7"]),
        ("xlsx", [False, True]),
        ("xlsx", ["3", "7"]),
    ],
    ids=repr,
)
def test_predicted_has_the_labels_type(command, suffix, classes):
    truth = classes * (N // 2)
    frame = FRAME.assign(label=pd.Series(truth[:8] + [None] * (N - 8), dtype=object))
    WRITE[suffix](frame, f"in.{suffix}")
    for output in ("out.parquet", "out.jsonl", "out.xlsx"):
        command(f"label in.{suffix} -o {output} --save model")
        assert list(map(repr, predicted(output))) == list(map(repr, truth))
    for new in ("new.csv", f"new.{suffix}"):
        WRITE[new[4:]](frame[["size"]], new)
        command(f"predict model {new} -o new_out.{suffix}")
        assert list(map(repr, predicted(f"new_out.{suffix}"))) == list(map(repr, truth))


@pytest.mark.parametrize("later", [4, 12])
def test_two_stray_quotes_swallow_no_rows(command, later):
    notes = ["plain"] * N
    notes[3], notes[later] = '"so good', '15"'
    rows = [
        ["size", "note", "label"],
        *zip(map(str, SIZES), notes, FRAME["label"].fillna(""), strict=True),
    ]
    Path("in.tsv").write_text("\n".join(map("\t".join, rows)))
    command("label in.tsv -o out.csv")
    assert pd.read_csv("out.csv")["note"].tolist() == notes
    if later > 4:
        Path("in.csv").write_text("\n".join(map(",".join, rows)))
        assert "Row 5 opens a double quote" in command("label in.csv -o out.csv", 1)


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_a_quoted_cell_may_still_have_several_lines(command, delimiter):
    frame = FRAME.assign(note=["one,\n\ttwo\nthree", "plain"] * (N // 2))
    frame.to_csv("in.txt", sep=delimiter, index=False)
    command("label in.txt -o out.csv")
    assert pd.read_csv("out.csv")["note"].tolist() == frame["note"].tolist()


@pytest.mark.parametrize(
    ("row", "columns"), [(0, ["size", "word"]), (25, ["size", "word"]), (2, ["word"])]
)
def test_a_cell_that_says_label_is_no_header(command, row, columns):
    words = [f"the word {i} is here" for i in range(N)]
    words[row] = "Label"
    FRAME.assign(word=words)[columns].to_csv("in.csv", index=False)
    command("suggest in.csv -n 99 -o ask.csv")
    sheet = pd.read_csv("ask.csv").sort_values("row")
    assert sheet["word"].tolist() == words
    assert "no column 'label': row 1 holds" in command("label in.csv -o out.csv", 1)


@pytest.mark.parametrize("source", ["csv", "xlsx", "jsonl", "parquet"])
def test_an_empty_record_keeps_its_place(command, source):
    frame = FRAME.copy()
    frame.loc[[10, 11, 20]] = None
    WRITE[source](frame, f"in.{source}")
    for output, read in [("out.csv", pd.read_csv), ("out.xlsx", pd.read_excel)]:
        command(f"label in.{source} -o {output}")
        written, is_filled = read(output), frame["size"].notna()
        np.testing.assert_allclose(written["size"], frame["size"])
        assert written["predicted"][is_filled].tolist() == np.array(TRUTH)[is_filled].tolist()


@pytest.mark.parametrize(("suffix", "unit"), [("csv", "$"), ("xlsx", "(kg)")])
def test_units_and_totals_are_copied_and_get_no_label(command, suffix, unit):
    units, total = pd.DataFrame([[unit, "-"]]), pd.DataFrame([["Total", None]])
    frame = pd.concat([units, FRAME.set_axis([0, 1], axis=1), total]).set_axis(list(FRAME), axis=1)
    WRITE[suffix](frame, f"in.{suffix}")
    for output, read in [("out.csv", pd.read_csv), ("out.xlsx", pd.read_excel)]:
        assert "Row 2 looks like the columns' units" in command(f"label in.{suffix} -o {output}")
        written = read(output, keep_default_na=False)
        assert written["predicted"].tolist() == ["", *TRUTH, ""]
        assert written["size"].iloc[[0, -1]].tolist() == [unit, "Total"]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_earlier_results_are_as_in_csv_even_if_nested(command, suffix):
    frame = FRAME.assign(confidence=[{"human": 0.5}] * N, needs_review=True)
    WRITE[suffix](frame, f"in.{suffix}")
    assert "pass --replace" in command(f"label in.{suffix} -o out.{suffix}", 1)
    command(f"label in.{suffix} -o out.{suffix} --replace")
    first = records("out.jsonl")[0] if suffix == "jsonl" else pd.read_parquet("out.parquet").iloc[0]
    assert dict(first) == {"size": 0, "label": "a", "predicted": "a", "confidence": 1}


def test_parquet_with_integer_names_and_periods(command):
    months = pd.period_range("2023-01", periods=N, freq="M")
    frame = pd.DataFrame({0: SIZES, 1: months, 2: FRAME["label"]})
    frame.to_parquet("in.parquet")
    for output in ("out.parquet", "out.csv"):
        command(f"label in.parquet --label 2 -o {output}")
    written = pd.read_parquet("out.parquet")
    assert (written["1"].tolist(), written["predicted"].tolist()) == (months.tolist(), TRUTH)
    assert pd.read_csv("out.csv")["1"][:2].tolist() == ["2023-01", "2023-02"]


def test_parquet_with_views_of_strings(command):
    view = pa.string_view()
    table = pa.table(
        {
            "size": SIZES,
            "user": pa.array([{"city": "Oslo"}] * N, pa.struct([("city", view)])),
            "label": pa.array(TRUTH[:8] + [None] * (N - 8), view),
        }
    )
    pq.write_table(table, "in.parquet")
    command("suggest in.parquet -o ask.parquet")
    command("label in.parquet -o out.parquet")
    assert pq.read_table("out.parquet").select(table.column_names).equals(table)
    assert predicted("out.parquet") == TRUTH


def test_a_folder_of_parquet_parts_is_one_table_in_their_order(command):
    os.makedirs("parts/year=2024")
    for part in range(15):  # The later parts have no label, and so no type for it.
        rows = FRAME.astype({"label": object})[2 * part : 2 * part + 2]
        rows.to_parquet(f"parts/year=2024/part.{part}.parquet", index=False)
    Path("parts/_SUCCESS").touch()
    command("label parts -o out.parquet")
    written = pd.read_parquet("out.parquet")
    assert (written["size"].tolist(), set(written["year"])) == (SIZES, {2024})
    assert written["predicted"].tolist() == TRUTH
    assert "would add to parts" in command("label parts -o parts/out.parquet", 1)
    Path("parts/notes.txt").write_text("no Parquet")
    assert "is a folder, and not one of Parquet" in command("label parts -o out.csv", 1)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="It needs SIGHUP and a named pipe.")
def test_a_hangup_leaves_no_draft(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    words = [sys.executable, "-m", "sslkit_app", "label", "pipe", "-o", "out.csv"]

    def as_in_a_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    # The pipe opens once the command reads it, and by then the draft is there.
    with (
        subprocess.Popen(words, cwd=tmp_path, preexec_fn=as_in_a_terminal) as process,
        open(tmp_path / "pipe", "w"),
    ):
        assert len(os.listdir(tmp_path)) == 2
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 130
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize(
    ("notes", "order"),
    [
        (["", " a\t", '",\r\n'], ["note", "label", "size"]),
        (["\x01\x1f\x85", "=1\r", "\U0001f600\u2028e\u0301"], ["label", "size", "note"]),
    ],
    ids=["spaces and quotes", "controls and Unicode"],
)
def test_odd_cells_in_any_format_and_order_come_out_with_the_same_results(command, notes, order):
    frame = FRAME.assign(note=notes * (N // 3))[order]
    outcomes = []
    for suffix in ("csv", "jsonl", "parquet", "xlsx"):
        if suffix == "csv":
            frame.to_csv("in.csv", index=False, quoting=csv.QUOTE_ALL)
        elif suffix == "xlsx":
            options = {"options": {"strings_to_formulas": False}}
            frame.to_excel("in.xlsx", index=False, engine="xlsxwriter", engine_kwargs=options)
        else:
            WRITE[suffix](frame, f"in.{suffix}")
        command(f"label in.{suffix} -o out.parquet --ignore note")
        written = pd.read_parquet("out.parquet")
        assert written["note"].fillna("").tolist() == frame["note"].tolist()
        outcomes.append(written[["predicted", "confidence"]].to_numpy().tolist())
    assert outcomes == [outcomes[0]] * 4
    assert [name for name, _ in outcomes[0]] == TRUTH
