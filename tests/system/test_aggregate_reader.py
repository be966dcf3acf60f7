"""Reading the aggregate CSV back, as runvitals, InnerEye and spreadsheets write it."""

import pytest
from runvitals import read_aggregate_csv

TABLE = """gpu,metric,value
GPU0,Load_Percent,61.25
GPU0,MaxMemAllocated_GB,1.234
GPU1,Load_Percent,0.0"""
FIGURES = {
    "GPU0": {"Load_Percent": 61.25, "MaxMemAllocated_GB": 1.234},
    "GPU1": {"Load_Percent": 0.0},
}
ROWS = [line.split(",") for line in TABLE.split("\n")]

SAME_TABLE = {
    "InnerEye": TABLE,
    "InnerEye with an unreadable GPU": TABLE + "\nGPU2,Load_Percent,nan",
    "InnerEye's first layout": TABLE.replace("gpu,", "").replace("0,", "0/").replace("1,", "1/"),
    "Excel": "\ufeff" + TABLE.replace("\n", "\r\n") + "\r\n,,\r\n",
    "decimal commas": "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
    "quoted": "\n".join(",".join(f'"{cell.replace(".", ",")}"' for cell in row) for row in ROWS),
    "Unicode text": TABLE.replace(",", "\t").encode("utf-16"),
    "old Mac": TABLE.replace("\n", "\r"),
    "titled": ("Café, run 3\n\n" + TABLE.replace("gpu,metric", "GPU, Metric ")).encode("cp1252"),
    "French percent": TABLE.replace("61.25", "61.25\xa0%").encode("cp1252"),
    "indexed and reordered": "\n".join(f"{n},{c},{a},{b}" for n, (a, b, c) in enumerate(ROWS)),
    "formatted": TABLE.replace("61.25", "61.25%").replace("1.234", "1.234E+00"),
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content):
        path = tmp_path / "aggregate_resource_usage.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_aggregate_csv(path)

    return save_and_read


@pytest.mark.parametrize("writer", SAME_TABLE)
def test_every_way_to_save_it_reads_the_same(read, tmp_path, writer):
    assert read(SAME_TABLE[writer]) == read_aggregate_csv(str(tmp_path)) == FIGURES


def test_it_is_empty_until_there_are_figures(read, tmp_path):
    assert read_aggregate_csv(tmp_path) == read_aggregate_csv(tmp_path / "not/yet.csv") == {}
    assert read_aggregate_csv(None) == read("") == read("gpu,metric,value\n") == {}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (TABLE.replace("61.25", "12. Mai"), "line 2: '12. Mai' is not a value"),
        (TABLE.replace("61.25", "61,25"), "line 2 has more cells than the header"),
        (TABLE.replace("61.25", "6125%"), "line 2: '6125%' is over 100%"),
        (TABLE + "\nGPU1,Load_Percent,5", "line 5 gives GPU1 a second Load_Percent"),
        (TABLE + "\n,Load_Percent,5", "line 5 lacks a GPU"),
        ("time,memory_bytes\n1,2", "no header with the columns gpu, metric and value"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(read, content, complaint):
    with pytest.raises(ValueError, match=f"aggregate_resource_usage.csv: .*{complaint}"):
        read(content)
