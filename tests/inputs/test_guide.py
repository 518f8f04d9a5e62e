import io

import pandas as pd
import pytest

from cppol.inputs.guide import Entry, Guide, read_guide
from cppol.pipeline.monitor import read_config
from tests.monitors import CLASSES, Site, cppol

TABLE = pd.DataFrame(
    {
        "Class": ["Refund ", "login", "spam"],
        "Description": ["Wants money back, in full", "Can’t get in", "Adverts"],
        "Examples": ["pay me back\nI want a refund | undo it", "", ""],
    }
)
READ = {
    "refund": Entry("Wants money back, in full", ("pay me back", "I want a refund", "undo it")),
    "login": Entry("Can’t get in"),
    "spam": Entry("Adverts"),
}


def guide(tmp_path, data, name="guide.csv"):
    site = Site(tmp_path, labeling={"guide": name}, policy={"accepted": ["spam"]})
    site.folder.write(name, data)
    config = read_config(site.folder)
    return read_guide(site.folder, config, config.class_index(CLASSES))


def workbook(frame):
    frame.to_excel(data := io.BytesIO(), index=False)
    return data.getvalue()


LISTS = TABLE.assign(Examples=[list(READ["refund"].examples), [], None])
FORMS = {
    "plain.csv": TABLE.to_csv(index=False).encode(),
    "excel.csv": TABLE.to_csv(index=False, sep=";", lineterminator="\r\n").encode("utf-8-sig"),
    "guide.xlsx": workbook(TABLE),
    "guide.parquet": LISTS.to_parquet(),
    "guide.jsonl": LISTS.to_json(orient="records", lines=True).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_guide_reads_the_same_in_every_format(tmp_path, name):
    assert guide(tmp_path, FORMS[name], name) == Guide(READ)


def test_the_rows_of_one_class_add_up(tmp_path):
    found = guide(tmp_path, b"class,description,examples\nlogin,Locked out,a\nlogin,Locked out,b\nlogin,,c\n")
    assert found == Guide({"login": Entry("Locked out", ("a", "b", "c"))})


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"class,description\nlogin,Locked out\nrefnud,Money back\n", "'refnud', and the model has no such"),
        (b"name,description\nlogin,Locked out\n", "needs one column each of class"),
        (b"class,description\nlogin,Locked out, or so\n", "row 2: the row has more or fewer cells"),
        ("class,description\nlogin,Verrouillé\n".encode("cp1252"), "is not UTF-8"),
        (b"", "is empty"),
        (None, "names no files"),
    ],
)
def test_check_refuses_a_bad_guide_and_the_night_goes_on(tmp_path, data, said):
    site = Site(tmp_path, labeling={"guide": "guide.csv"})
    site.add_day(1, pool=500, anchors=200)
    if data is not None:
        site.folder.write("guide.csv", data)
    checked = cppol("check", site.location)
    assert (checked.status, said in checked.err) == (2, True), checked.err
    assert site.run(1)["requests"]
