"""Users' tables and model files: read rightly or refused clearly, and never harmed."""

import io
import json
import zipfile
from pathlib import Path

import designs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cmac_fpga import CmacError, Model, Op, learn, read_table, table
from cmac_fpga.golden.files import write_files
from cmac_fpga.golden.learner import Learner

CLEAN = "x,y,f\n0.5,1,-2.25\n1e-3,2,3\n"
ROWS = [[0.5, 1, -2.25], [0.001, 2, 3]]
SAVED = Path(__file__).parent / "saved"


def read(tmp_path, content, columns=("x", "y", "f"), **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, columns, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.upper(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("Prüfstand 3, 20 °C\n" + CLEAN).encode("cp1252"),
        "f of x and y\n\n" + CLEAN,
        "# " + CLEAN,
        '"x","y","f"\n"0,5","1","-2,25"\n"0,001",2,3\n',
        ',f,note,y,x\n0,-2.25,"a, b",1,0.5\n1,3,,2,0.001\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content).values.tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y,f\n", "no rows"),
        ("1,2,3\n4,5,6\n", "no header names the column 'x'"),
        ("title\nx,y,ff\n1,2,3\n", "no column 'f'; did you mean 'ff'"),
        ("x,y,f\n\n1,2,3\n1,two,3\n", r"'two' \(line 4, column 'y'\) is not a finite number"),
        ("x,y,f\n1,2,NaN\n", "'NaN' .* not a finite number"),
        ("x,y,f\n1,2,1e999\n", "'1e999' .* not a finite number"),
        ("x,y,f\n1,2\n", r"'' \(line 2, column 'f'\)"),
        ("x,y,f\n0,5,1,2\n", "line 2 has more fields"),
        ("x,y,f,x\n1,2,3,4\n", "2 columns are named 'x'"),
        ("x;y;f\n1,234;2;3\n", "'1,234' .* decimal or thousands"),
        ("x;y;f\n1,5;2.000;3\n", "one decimal mark"),
        (b"PK\x03\x04\x00\x00\x00\x81\x8d", "not text"),
    ],
)
def test_tables_that_are_refused(tmp_path, content, message):
    with pytest.raises(CmacError, match=message):
        read(tmp_path, content)


def test_a_long_table_keeps_its_line_numbers_and_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_CHARACTERS", 50)
    rows = "x,y,f\n" + "1,2,3\n\n" * 500
    assert len(read(tmp_path, rows).values) == 500
    with pytest.raises(CmacError, match="line 1002,"):
        read(tmp_path, rows + "1,?,3\n")
    monkeypatch.setattr(table, "MAX_VALUES", 999)
    with pytest.raises(CmacError, match="more than 999"):
        read(tmp_path, rows)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_what_is_written_reads_back(tmp_path, numbers):
    names, out = ["=1+1", 'a,"b"'], io.BytesIO()
    table.write_table(out, names, np.array([numbers]))
    assert out.getvalue().startswith(b"'=1+1,")
    assert read(tmp_path, out.getvalue(), names).values.tolist() == [numbers]


@given(st.randoms(use_true_random=True))
def test_a_model_opens_whole(tmp_path, rng):
    model = designs.model(designs.draw(rng), share=1)
    model.save(tmp_path / "m")
    loaded = Model.load(tmp_path / "m")
    assert loaded.config == model.config and (loaded.weights == model.weights).all()


@given(st.data())
def test_a_damaged_model_is_refused_or_unchanged(tmp_path, data):
    model = designs.model(designs.tiny())
    model.save(path := tmp_path / "m")
    content = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at:] = data.draw(
        st.sampled_from([b"", bytes([content[at] ^ 0x55]) + content[at + 1 :]])
    )
    path.write_bytes(content)
    try:
        loaded = Model.load(path)
    except CmacError as error:
        assert "damaged" in str(error)
    else:
        assert loaded.config == model.config and (loaded.weights == model.weights).all()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "cmac-fpga model", "version": 99}))
    with pytest.raises(CmacError, match="upgrade"):
        Model.load(tmp_path / "m")


@pytest.mark.parametrize("name", designs.ADDRESSING)
def test_saved_models_keep_their_arithmetic(name):
    """These files stand for users' models: never write them again."""
    model = Model.load(SAVED / f"v1_{name}.cmac")
    x, y, wanted = np.hsplit(np.loadtxt(SAVED / f"v1_{name}.csv", delimiter=","), 3)
    assert (learn(model, x, y)[1] == wanted).all()


@pytest.mark.parametrize("path", sorted(SAVED.glob("v2_*.cmac")), ids=lambda path: path.stem)
def test_saved_variants_and_compositions_keep_their_arithmetic(path):
    """Rows of an op, input codes, values and predictions. Never write these again either."""
    model = Model.load(path)
    learner, rows = (
        Learner(model.config, model.weights),
        np.loadtxt(path.with_suffix(".csv"), int, delimiter=","),
    )
    ops, codes, rest = np.hsplit(rows, [1, 1 + len(model.config.inputs)])
    values, wanted = np.hsplit(rest, 2)
    found = [
        learner.run(c[None], v[None], Op(op))[0]
        for (op,), c, v in zip(ops, codes, values, strict=True)
    ]
    assert (np.array(found) == wanted).all()


def test_a_failed_write_changes_no_file(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").mkdir()
    with pytest.raises(CmacError, match="not a file"):
        write_files(tmp_path, {"a": "new", "b": "new"})
    assert (tmp_path / "a").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_workbooks_and_arrays(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["x", "Y", "f"])
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    np.savez(tmp_path / "t.npz", **frame)
    np.save(tmp_path / "named.npy", frame.to_records(index=False))
    for name in ("t.xlsx", "t.npz", "named.npy"):
        assert read_table(tmp_path / name, ["x", "y", "f"]).values.tolist() == ROWS
    np.save(tmp_path / "t.npy", ROWS)
    np.savez(tmp_path / "xy.npz", x=np.array(ROWS)[:, :2], y=np.array(ROWS)[:, 2])
    assert read_table(tmp_path / "t.npy", ["1"], others=True).values.tolist() == ROWS
    assert read_table(tmp_path / "xy.npz", ["x0", "x1", "y"]).values.tolist() == ROWS
    for name in ("bad.xlsx", "bad.npy"):
        (tmp_path / name).write_text(CLEAN)
        with pytest.raises(CmacError, match="damaged"):
            read_table(tmp_path / name, ["x"])


@pytest.mark.parametrize("form", ["{}", "A title\n\n{}", "{},\n"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (" ", "."), (";", ","), ("\t", ",")])
def test_a_table_without_a_header(tmp_path, form, separator, mark):
    text = form.format(CLEAN.partition("\n")[2]).replace(",", separator).replace(".", mark)
    for columns in (["1", "2", "3"], ["x0", "x1", "y0"], ["column 1", "column 2", "column 3"]):
        assert read(tmp_path, text, columns).values.tolist() == ROWS
    assert read(tmp_path, text, header=["x", "y", "f"]).values.tolist() == ROWS


def test_numbers_can_be_names(tmp_path):
    assert read(tmp_path, "0,1,2\n5,6,7\n", ["2"]).values.tolist() == [[7]]
    assert read(tmp_path, "400,500\n5,6\n", ["500"]).values.tolist() == [[6]]
