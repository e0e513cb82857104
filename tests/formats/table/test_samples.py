import re

import numpy as np
import pytest

from pixelfit.formats.table import Wanted, read_samples

CLEAN = "x,y,depth\n1200.5,5400.25,10.5\n1310,5410.5,1211.25\n1250.75,5520,-3.125\n"
ROWS = CLEAN.partition("\n")[2]
POINTS = [[1200.5, 5400.25], [1310, 5410.5], [1250.75, 5520]]
VALUES = [10.5, 1211.25, -3.125]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, decimal=None, nodata=None, **wanted):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_samples(path, Wanted(**wanted), decimal=decimal, nodata=nodata)

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "letter case": CLEAN.upper(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and blank rows": CLEAN.replace(",", " ").replace("\n", "\n\n \n"),
    "aligned by tabs": CLEAN.replace(",", "\t").replace("x", "x\t").replace("1310", "1310\t"),
    "decimal commas": GERMAN,
    "decimal commas between spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": '"'
    + GERMAN.strip().replace(";", '","').replace("\n", '"\n"')
    + '"',
    "thousands points": GERMAN.replace("1211", "1.211").replace("1310", "1.310"),
    "thousands spaces": GERMAN.replace("1211", "1\u00a0211").replace("5520", "5 520"),
    "thousands commas": CLEAN.replace("1211.25", '"1,211.25"').replace("1310", '"1,310"'),
    "thousands apostrophes": CLEAN.replace("1211", "1'211"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "Fortran exponent": CLEAN.replace("10.5\n", "1.05D+01\n", 1),
    "title": "Lake survey, 2024\n\n" + CLEAN,
    "title that names the columns": "Depth at x y places\n" + CLEAN,
    "such a title between spaces": "x y survey\n" + CLEAN.replace(",", " "),
    "numbers above the header": "Origin,100,200\nCount,3\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "units row": "x,y,depth\nm,m,1/s\n" + ROWS,
    "rule": "x y depth\n--- --- -----\n" + ROWS.replace(",", " "),
    "units in names": "Easting (m) Northing (m) Depth [m]\n" + ROWS.replace(",", " "),
    "header as a remark": "# made today\n# x y z\n" + ROWS.replace(",", " "),
    "remark with other separators": "# y x z\n" + re.sub(r"(?m)^(.*?),(.*?),", r"\2,\1,", ROWS),
    "CloudCompare": "//X,Y,Z\n" + ROWS,
    "no header": ROWS,
    "no header, spaces": ROWS.replace(",", " "),
    "no header, decimal commas": GERMAN.partition("\n")[2],
    "no header, a title": "Survey\n" + ROWS,
    "rows commented out": CLEAN + "#1,2,3\n# 4,5,6\n",
    "two files joined": CLEAN.replace("\n1310", "\nx,y,depth\n1310"),
    "two files joined, with marks": "\ufeff" + CLEAN.replace("\n1310", "\n\ufeffx,y,depth\n1310"),
    "trailing separators": "x,y,depth\n" + ROWS.replace("\n", ",,\n"),
    "an index column": ",x,y,z\n" + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.split())),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_tables_as_people_save_them(read, text):
    samples = read(text)
    assert (samples.points.tolist(), samples.values.tolist()) == (POINTS, VALUES)
    assert samples.without_value == samples.without_place == 0


@pytest.mark.parametrize("label", ["Béta", "#12", '"a,\nb"', "10000 or 20000 or 30000", '5" pipe'])
def test_labels_do_not_matter(read, label):
    text = "site,x,y,depth\n" + "".join(f"{label},{row}\n" for row in ROWS.split())
    assert read(text.encode("cp1252"), value="Depth").values.tolist() == VALUES


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "-", "#N/A", "#DIV/0!", "null", "inf"])
def test_rows_without_a_value_or_place_are_counted(read, marker):
    samples = read(f"x,y,depth\n1,2,{marker}\n{ROWS}3,4,{marker}\n{marker},5,6\n")
    assert (samples.values.tolist(), samples.without_value, samples.without_place) == (VALUES, 2, 1)


FAULTS = {
    "a word": (CLEAN + "1,2,<0.5\n", "line 5, column 'depth': '<0.5' is not a number"),
    "underscore": (CLEAN + "1,2,1_0\n", "'1_0' is not a number"),
    "totals": (CLEAN + "\nTotal,,5\n", "line 6, column 'x': 'Total'"),
    "minutes": ("lon,lat,z\n8°31'E,47°2'N,5\n", "line 2, column 'lon'"),
    "both marks": (GERMAN + "1;2;3.5\n", "line 5, column 'depth': '3.5' does not fit"),
    "doubtful point": ("x;y;z\n1;2;640\n3;4;1.022\n", "line 3.*1.022 or 1022.*--decimal"),
    "doubtful comma": ('x,y,z\n1,2,"1,022"\n', "line 2.*1022 or 1.022.*--decimal"),
    "bare decimal commas": (GERMAN.replace(";", ","), "line 2: there are more cells"),
    "one long row": (CLEAN + "1,2,3,5\n", "line 5: there are more cells"),
    "one long row, far down": (CLEAN + ROWS * 700 + "1,2,3,,,5\n", "line 2105: there are more"),
    "a short row": ("x y z\n1 2 3\n\n4 6\n", "line 4: there are fewer cells"),
    "open quote": (CLEAN + '1,2,"3\n4,5,6\n', "line 5: a quotation mark"),
    "below a cell of two lines": (',x,y,z\n"a\nb",1,2,3\nc,1,2,k\n', "line 4, column 'z'"),
    "sentinel": (CLEAN + "1,2,-9999\n", "line 5.*--nodata -9999"),
    "huge sentinel": (CLEAN + "1,2,1.70141e38\n", r"line 5.*--nodata 1.70141e\+38"),
    "no coordinates": ("a,b,c\n" + ROWS, "--x and --y; the columns are 'a', 'b', 'c'"),
    "two values": ("x,y,a,b\n1,2,3,4\n", "--value; the columns are 'x', 'y', 'a', 'b'"),
    "four unnamed columns": ("1 2 3 4\n5 6 7 8\n", "--x and --y"),
    "a name twice": ("x,y,X,z\n1,2,3,4\n", "columns 1 .* and 3 "),
    "a matrix": ("1 " * 3000 + "\n1 2" * 3, "'100' and 2900 more"),
    "no values": ("x,y,z\n1,2,\n", "no row has numbers"),
    "empty": ("", "no rows"),
    "header alone": ("x,y,z\n", "no rows"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-8"),
    "binary": (np.random.default_rng(0).bytes(5000), "table.csv: "),
}


@pytest.mark.parametrize(("text", "message"), FAULTS.values(), ids=FAULTS)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_options_settle_doubts(read):
    doubtful = "x;y;z\n1;2;1.022\n"
    assert read(doubtful, decimal=".").values[0] == 1.022
    assert read(doubtful, decimal=",").values[0] == 1022
    assert read(doubtful.replace(";", ",")).values[0] == 1.022
    assert read(CLEAN + "1,2,-9999.0\n", nodata=-9999).without_value == 1
    assert read(CLEAN + "1,2,-3.4028235e38\n", nodata=-3.402823e38).without_value == 1
    assert read(CLEAN + "1,2,-9999\n", nodata=np.nan).values[-1] == -9999


def test_a_round_number_among_its_like_is_a_measurement(read):
    assert len(read(CLEAN + "1,2,999\n1,2,-99\n").values) == 5


def test_columns_by_name_or_number(read):
    assert read("7 1 2 3\n8 4 5 6\n", x="3", y="2", value="4").points.tolist() == [[2, 1], [5, 4]]
    assert read("1 2 3 4\n5 6 7 8\n", x="1", y="2", value="3").values.tolist() == [3, 7]
    assert read("x,y,2020,3\n1,2,5,6\n", value="3").values[0] == 6
    assert read("x,y,t,T\n1,2,5,6\n", value="T").values[0] == 6
    with pytest.raises(ValueError, match="no column 'zinc'; the columns are 'x', 'y', 'depth'"):
        read(CLEAN, value="zinc")


def test_longitude_and_latitude(read):
    samples = read("Latitude,Longitude,z\n47,8,1\n")
    assert samples.degrees and samples.points.tolist() == [[8, 47]]
    both = "lon,lat,x,y,z\n8,47,100,200,1\n"
    assert not read(both, value="z").degrees
    assert read(both, value="z", prefer_degrees=True).degrees
    assert read("site_lon,site_lat,z\n8,47,1\n", x="site_lon", y="site_lat").degrees
    with pytest.raises(ValueError, match="x runs east"):
        read(both, x="lat", y="lon", value="z")


def test_errors_column(read):
    assert read("x,y,z,sd\n1,2,3,0.5\n4,5,,\n", errors="sd").errors.tolist() == [0.5]
    with pytest.raises(ValueError, match="line 3, column 'sd'"):
        read("x,y,z,sd\n1,2,3,0.5\n4,5,6,\n", errors="sd")


def test_the_decimal_mark_is_settled_across_blocks(read, monkeypatch):
    monkeypatch.setattr("pixelfit.formats.table.samples._CELLS_AT_ONCE", 6)
    assert read("x;y;z\n" + "1;2;1.022\n" * 9 + "1;2;0,5\n").values.tolist() == [1022] * 9 + [0.5]


def test_damaged_tables_give_a_message_or_numbers(read):
    random = np.random.default_rng(0)
    for _ in range(200):
        letters = list(CLEAN)
        for at in random.integers(len(letters), size=3):
            letters[at] = random.choice(list(',;\t "\n#.-e|x\0'))
        try:
            assert np.isfinite(read("".join(letters)).values).all()
        except ValueError as error:
            assert any(word in str(error) for word in ("line ", "column", "no row")), error
