"""Labels as labeling tools export them and as people type them."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import sslkit
from sslkit_app.command.label_lists import tags_of

N, N_LABELS = 48, 24
TEXTS = [f"{['crash error stack', 'invoice refund card'][i % 2]} case {i}" for i in range(N)]
CLASSES = [["bug"], ["Food, drink"]] * (N // 2)
TAGS = [["C#", "café"], ["Food, drink"]] * (N // 2)


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return name


def annotation(choices, control="topic", **more):
    result = {"from_name": control, "type": "choices", "value": {"choices": choices}}
    return {"result": [result], "was_cancelled": False, "completed_by": 1} | more


def label_studio_json(truth):
    tasks = [
        {
            "id": i,
            "annotations": [annotation(truth[i])] * (i < N_LABELS),
            "predictions": [annotation(["wrong"])],
            "data": {"text": text},
            "total_annotations": int(i < N_LABELS),
        }
        for i, text in enumerate(TEXTS)
    ]
    tasks[0]["annotations"] += [annotation(truth[0]), annotation(["wrong"])]
    tasks[1]["annotations"] = [annotation(["wrong"]), annotation(truth[1], ground_truth=True)]
    tasks[-1]["annotations"] = [annotation(["wrong"], was_cancelled=True)]
    Path("in.json").write_text(json.dumps(tasks))
    return "in.json"


def label_studio_rows(truth):
    for i, text in enumerate(TEXTS):
        answer = truth[i][0] if len(truth[i]) == 1 else {"choices": truth[i]}
        work = {"annotation_id": i, "annotator": 1 + i % 2, "lead_time": 1 + i / 7, "topic": answer}
        yield {"id": i, "text": text} | (work if i < N_LABELS else {})


def label_studio_csv(truth):
    rows = pd.DataFrame(label_studio_rows(truth))
    rows["topic"] = [json.dumps(cell) if isinstance(cell, dict) else cell for cell in rows["topic"]]
    rows.to_csv("in.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    return "in.csv --label topic"


def label_studio_min(truth):
    Path("in.json").write_text(json.dumps(list(label_studio_rows(truth))))
    return "in.json --label topic"


def doccano_rows(truth):
    for i, text in enumerate(TEXTS):
        yield {"id": i, "text": text, "label": truth[i] * (i < N_LABELS), "Comments": []}


def doccano_jsonl(truth):
    return write_lines("in.jsonl", doccano_rows(truth))


def older_doccano_jsonl(truth):
    rows = doccano_rows(truth)
    return write_lines("in.jsonl", ({key: row[key] for key in list(row)[:3]} for row in rows))


def doccano_csv(truth):
    rows = pd.DataFrame(doccano_rows(truth))
    rows.assign(label=rows["label"].map("#".join), Comments="").to_csv("in.csv", index=False)
    return "in.csv"


def prodigy(i, **more):
    verdict = "accept" if i < N_LABELS else ["reject", "ignore"][i // 2 % 2]
    return {"text": TEXTS[i], "_input_hash": i, "answer": verdict, "_timestamp": i} | more


def prodigy_choice(truth):
    chosen = truth[:N_LABELS] + truth[N_LABELS:][::-1]
    return write_lines("in.jsonl", (prodigy(i, accept=chosen[i]) for i in range(N)))


def prodigy_binary(truth):
    asked = truth[:N_LABELS] + truth[N_LABELS:][::-1]
    rows = [prodigy(i, label=asked[i][0]) for i in range(N)]
    others = [prodigy(i, label=asked[i][1]) for i in range(N_LABELS) if asked[i][1:]]
    return write_lines("in.jsonl", rows + others)


@pytest.mark.parametrize(
    ("export", "task"),
    [
        *((export, "") for export in (label_studio_json, label_studio_csv, older_doccano_jsonl)),
        *((export, "") for export in (label_studio_min, doccano_csv, prodigy_choice)),
        *((export, "--task tags") for export in (label_studio_json, label_studio_csv)),
        *((export, "--task tags") for export in (label_studio_min, doccano_jsonl, doccano_csv)),
        (prodigy_binary, "--task tags"),
    ],
)
def test_an_export_is_read_as_its_makers_mean_it(command, export, task):
    file = export(truth := TAGS if task else CLASSES)
    command(f"label {file} {task} -o out.csv --save model")
    written = pd.read_csv("out.csv")[:N]
    assert written["predicted"].tolist() == ["; ".join(labels) for labels in truth]
    assert (written["confidence"][:N_LABELS] == 1).all()
    assert (written["confidence"][N_LABELS:] < 1).all()
    assert sslkit.load("model").columns in (["text"], ["data.text"])
    command(f"predict model {file} -o again.csv")
    if task:
        assert "--task tags" in command(f"label {file} -o out.csv", 1)


@pytest.mark.parametrize("export", [label_studio_json, doccano_jsonl, prodigy_binary])
def test_a_sheet_adds_answers_to_an_export(command, export):
    file = export(CLASSES)
    command(f"suggest {file} -n 2 -o ask.csv")
    sheet = pd.read_csv("ask.csv").assign(label="other")
    sheet.to_csv("ask.csv", index=False)
    command(f"label {file} --answers ask.csv -o out.csv")
    assert sheet["row"].min() > N_LABELS
    assert pd.read_csv("out.csv")["predicted"][sheet["row"] - 1].tolist() == ["other"] * 2


def test_label_studio_with_two_controls_or_split_annotators(command):
    tasks = json.loads(Path(label_studio_json(CLASSES)).read_text())
    tasks[2]["annotations"] += [annotation(["wrong"])]
    tasks[3]["annotations"][0]["result"] += annotation(["sad"], "mood")["result"]
    Path("in.json").write_text(json.dumps(tasks))
    assert "'mood', 'topic'. Name one with --label" in command("label in.json -o out.csv", 1)
    assert "evenly split have no label: 3." in command("label in.json --label topic -o out.csv")
    assert set(pd.read_csv("out.csv")["predicted"]) == {"bug", "Food, drink"}


def test_prodigys_verdicts_can_be_the_classes(command):
    verdicts = ["accept", "reject"] * (N // 2)
    given = verdicts[:N_LABELS] + ["ignore"] * (N - N_LABELS)
    write_lines("in.jsonl", (prodigy(i, label="BUG", answer=given[i]) for i in range(N)))
    command("label in.jsonl --label answer -o out.csv")
    assert pd.read_csv("out.csv")["predicted"].tolist() == verdicts


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ('["Food, drink"]', ["Food, drink"]),
        (json.dumps(["café"]), ["café"]),
        ('{"choices": ["a", "b"]}', ["a", "b"]),
        ('[{"taxonomy": [["a", "b"]]}]', ["a / b"]),
        ("['a, b', \"it's\"]", ["a, b", "it's"]),
        ("['a' 'b']", ["a", "b"]),
        ("{a,b}", ["a", "b"]),
        ("[1, 2.50]", ["1", "2.50"]),
        ("C#; #news", ["C#", "#news"]),
        ("[]", []),
    ],
)
def test_a_cell_of_tags(cell, tags):
    assert tags_of(cell) == tags


def classes_of(command, labels, options=""):
    labels = [*labels, *[""] * (N - len(labels))]
    pd.DataFrame({"text": TEXTS, "label": labels}).to_csv("in.csv", index=False)
    said = command(f"label in.csv -o out.csv --save model {options}")
    return sslkit.load("model").classes_.tolist(), said


@pytest.mark.parametrize(
    "word", ["skip", "Don’t know", "dont know", "Not sure.", "can't tell", "??", "not billing"]
)
def test_a_non_answer_is_no_class_unless_the_user_says_so(command, word):
    labels = [*["bug", "billing"] * 5, word, word]
    classes, said = classes_of(command, labels)
    assert classes == ["billing", "bug"]
    assert f"Row 12 has {word!r}" in said
    assert "taken as no label: 2. If they are labels, pass --unlabeled=''" in said
    assert word in classes_of(command, labels, "--unlabeled=")[0]


def test_a_non_answer_is_no_tag(command):
    labels = [*["bug", "billing; card"] * 9, "skip", "not billing"]
    classes, said = classes_of(command, labels, "--task tags")
    assert (classes, "taken as no label: 2" in said) == (["billing", "bug", "card"], True)


@pytest.mark.parametrize(
    "names",
    [
        ["not spam", "spam"],
        ["not urgent", "urgent", "very urgent"],
        ["[0, 5]", "[6, 9]"],
        ["C", "C#7"],
    ],
)
def test_what_only_looks_like_a_non_answer_or_a_list_is_a_class(command, names):
    assert classes_of(command, names * 4) == (names, "")


def test_a_word_that_may_be_either_is_named_with_its_cure(command):
    classes, said = classes_of(command, ["bug", "billing", "unclear"] * 4)
    assert ("unclear" in classes, "pass --unlabeled='unclear'" in said) == (True, True)
    pd.DataFrame({"text": TEXTS, "label": ["play", "skip"] * (N // 2)}).to_csv("in.csv")
    assert "If 'skip' is a class, pass --unlabeled=''" in command("label in.csv -o out.csv", 1)


def test_libsvm_lines_with_several_labels(command):
    rows = [("1,2", "1:1 3:0.5"), ("3", "2:1 3:0.5")] * (N // 2)
    lines = [f"{tags * (i < N_LABELS)} {row} 4:{i / 99}" for i, (tags, row) in enumerate(rows)]
    Path("train").write_text("\n".join(lines[::-1]))
    command("label train --task tags -o out.csv")
    assert pd.read_csv("out.csv", dtype=str)["predicted"][::-1].tolist() == ["1; 2", "3"] * (N // 2)
    assert "Pass --task tags" in command("label train -o out.csv", 1)
