import csv
import io
import os
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sslkit
from sslkit_app.__main__ import main
from sslkit_app.command.sheet import checksums

FAST = "--method", "LinearTSVM"
N = 40
TRUTH = ["café", "=tea"] * (N // 2)
FRAME = pd.DataFrame(
    {
        "size": [f"{5 * (i % 2) + i / 100:.3f}" for i in range(N)],
        "day": [f"2024-01-{1 + i % 3:02}" for i in range(N)],
        "note": [f"{['hot black beans', '=green leaves now'][i % 2]}, {i % 7}" for i in range(N)],
    }
)
FILES = {"in.csv": FRAME.to_csv(index=False)}


def frame_of(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def filled(done, first=2):
    sheet = frame_of(done.text)
    return sheet.assign(label=[TRUTH[int(row) - first] for row in sheet["row"]])


def saved(**sheets):
    return {
        f"{name}.csv": one.to_csv(index=False) if isinstance(one, pd.DataFrame) else one
        for name, one in sheets.items()
    }


def label(run, *options, **sheets):
    files = saved(**sheets)
    return run("label", "in.csv", *FAST, *options, "--answers", *files, files=files)


@pytest.fixture
def sheet(run):
    return filled(run("suggest", "in.csv", "-n", "6", files=FILES, output="ask.csv"))


def test_from_nothing_to_labeled(run):
    done = run("suggest", "in.csv", "-n", "6", "--seed", "3", files=FILES)
    first, rows = filled(done), np.array(done.column("row"), int) - 2
    assert list(first) == ["row", "guess", "label", "size", "day", "note", "checksum"]
    assert {*done.column("guess"), *done.column("label")} == {""}
    assert done.column("size") == FRAME["size"][rows].tolist()
    assert done.column("note") == FRAME["note"][rows].str.replace("=", "'=").tolist()
    assert "as a spreadsheet does" in done.report
    typed = pd.read_csv("in.csv", parse_dates=["day"])
    assert rows.tolist() == sslkit.suggest(typed, 6, random_state=3).tolist()

    done = run("suggest", "in.csv", "-n", "6", "--answers", "a.csv", files=saved(a=first))
    second = filled(done)
    assert not set(first["row"]) & set(second["row"])
    right = second["label"].str.replace("=", "'=")
    assert done.column("guess") == right.where(right.index != 3, "").tolist()  # It is the audit's.
    assert "()" not in done.report
    # The default labels them: a TSVM would hold the pool to the uneven shares of these few answers.
    done = run("label", "in.csv", "--answers", "a.csv", "b.csv", files=saved(b=second))
    assert done.column("predicted") == [name.replace("=", "'=") for name in TRUTH]
    assert "Rows labeled in the sheets: 12." in done.report


def test_one_class_the_column_options_and_a_pool_that_runs_out(run):
    frame = FRAME.rename(columns={"day": "Row"}).assign(team=["x"] * 3 + [""] * (N - 3))
    options = "--label", "team", "--ignore", "note", "--categorical", "Row", "-n", "99"
    done = run("suggest", "in.csv", *options, files={"in.csv": frame.to_csv(index=False)})
    assert done.text.startswith("row,guess,team,size,Row (input),note,checksum")
    assert sorted(map(int, done.column("row"))) == list(range(5, N + 2))
    assert "categories: 'Row'. Columns, ignored: 'note'" in done.report
    assert "Only 37 rows" in done.err
    assert "no column 'taem'" in run("suggest", "in.csv", "--label", "taem", output="2.csv").err
    files = {"in.csv": FRAME.assign(label=TRUTH).to_csv()}
    assert "Every row has a label" in run("suggest", "in.csv", files=files, output="3.csv").err
    with pytest.raises(SystemExit, match="2"):
        main(["suggest", "in.csv", "-n", "0", "-o", "ask.csv"])


LINES = [f"{1 + i % 2}:1 3:{i / 100}" for i in range(N)]


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("in.csv", "Export, 2024\n\n" + FILES["in.csv"], 4),
        ("in.csv", "sep=;\n" + FRAME.to_csv(index=False, sep=";"), 3),
        ("in.csv", "\n" + FRAME[["size"]].to_csv(index=False), 3),
        ("in.csv", FRAME.assign(label="").to_csv(), 2),
        ("in.parquet", FRAME.astype({"size": "float32"}).to_parquet(), 1),
        ("in", "\n".join(LINES), 1),
        ("in", "# zeros\n" + "\n".join(f"0 {line}" for line in LINES), 2),
    ],
    ids=["title", "hint", "one column", "empty labels", "Parquet", "SVMlin", "SVMlight"],
)
def test_every_input_goes_round(run, name, content, first):
    done = run("suggest", name, "-n", "6", files={name: content})
    header, *rows = csv.reader(io.StringIO(done.text), delimiter=done.text[3])
    answers = pd.DataFrame(rows, columns=header)
    answers["label"] = [str((int(row) - first) % 2) for row in answers["row"]]
    done = run("label", name, *FAST, "--answers", "a.csv", files=saved(a=answers), output="o.tsv")
    assert done.column("predicted", "\t") == ["0", "1"] * (N // 2)


SAVED = {
    "reordered": lambda s: s.iloc[::-1, ::-1].assign(remark="ok"),
    "cells deleted": lambda s: s[["row", "label", "checksum"]],
    "unanswered": lambda s: pd.concat([s, s.assign(label=" ", row="?")]),
    "twice, once as macOS spells accents": lambda s: pd.concat(
        [s, s.replace("café", "cafe\u0301")]
    ),
    "semicolons": lambda s: s.assign(row=s["row"] + ",00").to_csv(sep=";"),
    "mark": lambda s: "\ufeff" + s.to_csv(index=False),
    "Unicode text": lambda s: s.to_csv(sep="\t").encode("utf-16"),
    "three decimals": lambda s: s.assign(row=s["row"] + ".000"),
    "re-formatted": lambda s: s.assign(size="5,0E+00", day="1/2/24", note="#NAME?"),
    "guard kept": lambda s: s.assign(label=s["label"].str.replace("=", "'=")),
    "case and spaces": lambda s: s.map(lambda cell: f" {cell.upper()} ").rename(columns=str.title),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_gives_the_clean_result(run, sheet, form):
    done = label(run, "--no-escape", a=SAVED[form](sheet))
    assert (done.text.lower(), done.err) == (label(run, "--no-escape", a=sheet).text.lower(), "")


def test_sheets_may_differ_in_encoding(run, sheet):
    sheets = {"a": sheet.to_csv().encode("cp1252"), "b": sheet}
    assert "a.csv is not utf-8" in (error := label(run, **sheets).err)
    assert "--answers-encoding" in error
    assert label(run, "--answers-encoding", "cp1252", **sheets).text == label(run, a=sheet).text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(row="99"), "Row 2 of a.csv has '99' in column 'row', which is no row"),
        (lambda s: s.assign(row="2.5"), "Row 2 of a.csv has '2.5'"),
        (lambda s: s.assign(row=""), "Row 2 of a.csv has ''"),
        (lambda s: s.assign(row=np.roll(s["row"], 1)), "not the row that was asked"),
        (lambda s: s.assign(checksum=""), "Row 2 of a.csv has an answer, but no checksum"),
        (lambda s: s.drop(columns="checksum"), "a.csv has no column 'checksum'"),
        (lambda s: s.rename(columns={"note": "label"}), "In a.csv: 2 columns are named 'label'"),
        (lambda s: s.assign(label=[*s["label"][:5], "?"]), "Row 7 of a.csv has '?'"),
        (lambda s: s.to_csv() + '1,"', "In a.csv: Row 8 opens a double quote"),
        (lambda s: s.assign(label=""), "No sheet holds an answer"),
    ],
    ids=range(10),
)
def test_a_fault_in_a_sheet_is_named(run, sheet, change, message):
    assert message in label(run, a=change(sheet)).err


def test_a_changed_input_is_refused_but_new_rows_and_labels_are_not(run, sheet):
    row = int(sheet["row"][3])
    edited = FRAME.assign(size=FRAME["size"].mask(FRAME.index == row - 2, "9"))
    edited.to_csv("in.csv", index=False)
    assert f"Row 5 of a.csv answers row {row} of in.csv" in label(run, a=sheet).err
    FRAME[::-1].to_csv("in.csv", index=False)
    assert "edited or sorted" in label(run, a=sheet).err
    pd.concat([FRAME, FRAME]).iloc[:, ::-1].assign(label="").to_csv("in.csv", index=False)
    assert label(run, a=sheet).status == 0


def test_disagreement_is_never_silent(run, sheet):
    error = label(run, a=sheet, b=sheet[1:2].assign(label="milk")).err
    assert (
        f"row {sheet['row'][1]}, a.csv says {sheet['label'][1]!r}, and b.csv says 'milk'" in error
    )
    error = label(run, a=pd.concat([sheet, sheet[1:2].assign(label="milk")])).err
    assert f"Row 3 of a.csv says {sheet['label'][1]!r}. Row 8 of a.csv says 'milk'" in error
    assert "b.csv holds no answer" in label(run, a=sheet, b=sheet.assign(label="")).err
    position = int(sheet["row"][0]) - 2
    FRAME.assign(label=np.where(FRAME.index == position, "milk", "")).to_csv("in.csv", index=False)
    done = label(run, a=sheet)
    assert done.column("predicted")[position] == "milk"
    assert "Row 2 of a.csv says" in done.err


def test_a_row_that_nobody_could_label_is_not_asked_again(run, sheet):
    words = "suggest", "in.csv", "-n", "6", "--answers", "a.csv", "--unlabeled", "?"
    done = run(*words, files=saved(a=sheet.assign(label="?")))
    assert len(set(done.column("row")) - set(sheet["row"])) == 6
    assert "6 more marked" in done.report


def test_no_input_or_answer_is_overwritten(run, sheet):
    assert run("suggest", "in.csv", output="ask.csv").status == 0
    label(run, "--save", "model", a=sheet)
    os.link("a.csv", "hard.csv")
    os.symlink("a.csv", "soft.csv")
    for output in ("in.csv", "a.csv", "hard.csv", "soft.csv"):
        for command in ("suggest", "label"):
            done = run(command, "in.csv", "--answers", "a.csv", output=output)
            assert "would overwrite" in done.err
    forms = [sheet.to_csv().encode(encoding) for encoding in ("utf-8", "utf-16", "cp1252")]
    for content in [*forms, sheet.drop(columns="checksum").to_csv().encode()]:
        Path("b.csv").write_bytes(content)
        for words in (["suggest"], ["label"], ["predict", "model"]):
            assert "b.csv is a sheet that" in run(*words, "in.csv", output="b.csv").err
        assert "b.csv is a sheet that" in label(run, "--save", "b.csv", a=sheet).err


def test_the_audit_is_found_in_sheets_and_in_the_input_and_shows_no_guess(run):
    rng, truth = np.random.default_rng(0), np.array(["a", "b"] * 300)
    frame = pd.DataFrame(rng.normal(size=(600, 3)) + 1.5 * (truth == "a")[:, None]).round(3)
    frame, sheets = frame.add_prefix("x"), {}
    for name in "abc":
        files = {"in.csv": frame.to_csv(index=False), **saved(**sheets)}
        answers = ["--answers", *saved(**sheets)] * bool(sheets)
        done = run("suggest", "in.csv", "-n", "40", *answers, files=files, output=f"new{name}.csv")
        sheet = frame_of(done.text)
        sheets[name] = sheet.assign(label=truth[sheet["row"].astype(int) - 2])
    assert (sheets["c"]["guess"] == "").tolist() == [False, True, False, False] * 10
    sheets["b"].loc[1, "label"] = "skip"

    longer = pd.concat([frame, frame[:100] + 0.01]).assign(x3=rng.normal(size=700).round(3))
    files = {"in.csv": longer.to_csv(index=False), **saved(**sheets)}
    by_sheets = run("label", "in.csv", "--answers", *saved(**sheets), files=files).report
    (count,) = re.findall(r"rest on the (\d+) labels that are random", by_sheets)
    assert 29 <= int(count) < 40
    answers, typed = pd.concat(sheets.values()), np.full(700, "", object)
    typed[answers["row"].astype(int) - 2] = answers["label"]
    files = {"typed.csv": longer.assign(label=typed).to_csv(index=False)}
    assert f"rest on the {count} labels" in run("label", "typed.csv", files=files).report
    done = run("suggest", "typed.csv", "--audit", "1", output="audit.csv")
    assert set(done.column("guess")) == {""}


def test_suggested_labels_vouch_for_no_review_and_may_name_their_column(run):
    asked = run("suggest", "in.csv", "-n", "12", "--label", "drink", files=FILES)
    sheet = filled(asked).drop(columns="drink").rename(columns={"label": "drink"})
    options = "--label", "drink", "--review", "--answers", "sheet.csv"
    done = run("label", "in.csv", *options, files=saved(sheet=sheet), output="all.csv")
    assert "Rows marked in 'needs_review': 28." in done.report
    assert "no column" not in done.err


@pytest.mark.parametrize("moved", [["label", "size", "day", "note"], ["size"]], ids=len)
def test_a_sheet_that_was_sorted_without_its_rows_is_refused(run, sheet, moved):
    sheet[moved] = sheet[moved].to_numpy()[::-1]
    assert "some columns were sorted without 'row'" in label(run, a=sheet).err


def test_a_non_answer_yields_to_a_label_and_is_not_asked_again(run, sheet):
    passed = sheet.assign(label=["skip", "don't know", "not café"] * 2)
    assert label(run, a=passed, b=sheet).text == label(run, a=sheet).text
    done = run("suggest", "in.csv", "--answers", "a.csv", files=saved(a=sheet.assign(label="skip")))
    assert not set(done.column("row")) & set(sheet["row"])


def copy_the_tab(book):
    book.copy_worksheet(book.active)["C2"] = "café"


def answer_under_guess(book):
    book.active["B2"] = "café"


def answer_in_another_column(book):
    book.active["H1"], book.active["H2"] = "mine", "café"


def drop_the_checksums(book):
    book.active.delete_cols(7)


@pytest.mark.parametrize(
    "change", [copy_the_tab, answer_under_guess, answer_in_another_column, drop_the_checksums]
)
def test_a_workbook_that_was_touched_is_not_replaced(command, change):
    FRAME.to_csv("in.csv", index=False)
    command("suggest in.csv -n 4 -o ask.xlsx")
    change(book := openpyxl.load_workbook("ask.xlsx"))
    book.save("ask.xlsx")
    assert "may hold answers" in command("suggest in.csv -o ask.xlsx", 1)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "csv.zip", "xlsx", "jsonl", "parquet"])
def test_an_untouched_sheet_is_replaced(command, suffix):
    FRAME.to_csv("in.csv", index=False)
    command(f"suggest in.csv -n 4 -o ask.{suffix}")
    before = Path(f"ask.{suffix}").read_bytes()
    command(f"suggest in.csv -n 5 -o ask.{suffix}")
    assert Path(f"ask.{suffix}").read_bytes() != before


def test_a_sheet_that_is_saved_during_the_run_is_kept(command, monkeypatch):
    FRAME.to_csv("in.csv", index=False)
    command("suggest in.csv -n 4 -o ask.csv")
    answered = pd.read_csv("ask.csv").assign(guess="café").to_csv(index=False).encode()

    def save_meanwhile(rows):
        Path("ask.csv").write_bytes(answered)
        return checksums(rows)

    monkeypatch.setattr("sslkit_app.command.sheet.checksums", save_meanwhile)
    assert "may hold answers" in command("suggest in.csv -o ask.csv", 1)
    assert (Path("ask.csv").read_bytes(), sorted(os.listdir())) == (answered, ["ask.csv", "in.csv"])


# sslkit 0.1 wrote these checksums for the first two rows.
RELEASED = {
    "in.csv": ["ssl140069c1f0", "ssl613b95dca2"],
    "in.parquet": ["sslb12cc02369", "sslb33c0703ef"],
    "in.xlsx": ["ssld0d052f1c8", "ssl3f2d7ec782"],
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_sheet_of_the_first_release_opens(command, name):
    frame = FRAME.assign(file="tile_x1024_y.png", month=pd.Period("2023-01"))
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("in.parquet")
    frame.assign(note=frame["note"].str.strip("=")).astype(str).to_excel(
        "in.xlsx", index=False, engine="xlsxwriter"
    )
    rows = [1, 2] if name == "in.parquet" else [2, 3]
    pd.DataFrame({"row": rows, "label": TRUTH[:2], "checksum": RELEASED[name]}).to_csv("a.csv")
    command(f"label {name} --answers a.csv -o out.jsonl")
    assert pd.read_json("out.jsonl", lines=True)["predicted"][:2].tolist() == TRUTH[:2]
