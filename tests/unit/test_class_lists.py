import pytest

from pointtransfer.core.errors import UserError
from pointtransfer.io.class_lists import read_class_names, read_class_numbers


def listed(tmp_path, content):
    path = tmp_path / "classes.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "ground\nlow wall\n",
        "# made by hand\n\nground,\nlow wall,\n,\n",
        "0 ground\n1 low wall",
        "\ufeffid,name\r\n1,low wall\r\n0,ground\r\n",
        'sep=;\n"0";"ground";\n"1";"low wall";\n',
        "0.0\tground\n1E+00\tlow wall\n",
        "ground: 0\nlow wall: 1\n",
    ],
)
def test_ways_to_number_classes(tmp_path, text):
    assert read_class_numbers(listed(tmp_path, text)) == {"0": "ground", "1": "low wall"}


def test_a_name_may_hold_a_number(tmp_path):
    path = listed(tmp_path, "# parts\n#8 screw\n3 seater\nzone 1\n")
    assert read_class_names(path) == ("#8 screw", "3 seater", "zone 1")
    assert read_class_numbers(path) == {"0": "#8 screw", "1": "3 seater", "2": "zone 1"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 a\n\nb\n3 c\n", "line 3"),
        ("a\n2,b\n3,c\n", "line 1"),
        ("1 a\n1 b\n", "more than once"),
        ("façade\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_list_that_could_shift_the_names_is_refused(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read_class_numbers(listed(tmp_path, content))
