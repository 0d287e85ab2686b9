import pytest

from kindag import InputError
from kindag.reading.constraint_files import read_constraints, read_order, read_pairs, read_tiers

NAMES = ("NA", "007", "p44/42", "left insula")
EVERYTHING = {
    "required": [("NA", "007")],
    "forbidden": [("p44/42", "NA")],
    "tiers": [["NA", "007"], ["p44/42"]],
    "order": ["NA", "007", "left insula"],
}
ROWS = "required,NA,007\nforbidden,p44/42,NA\ntier 10,p44/42\ntier 2,NA,007\norder,NA,007\norder,left insula\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "knowledge.csv").write_bytes(text.encode(encoding))
        return tmp_path / "knowledge.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "constraint,source,target\n" + ROWS,
        "What we know\n\nConstraint; Source; Target\r\n" + ROWS.replace(",", "; ").replace("\n", "\r\n"),
        "# a comment\n" + ROWS.replace(",", "\t").replace("tier ", "Tier"),
        "constraint,source,target,reason\n" + ROWS.replace("required,NA,007", "required,NA,007,a trial"),
    ],
)
def test_one_file_holds_every_kind(saved, text):
    assert read_constraints(saved(text, "utf-8-sig")) == EVERYTHING


def test_columns_are_found_by_their_headings(saved):
    assert read_constraints(saved(",target,source,type\n0,007,NA,Required\n")) == {"required": [("NA", "007")]}


@pytest.mark.parametrize("text", ["NA,007", "source,target\nNA,007\n", "weight,to,from\n0.5,007,NA\n"])
def test_edge_files(saved, text):
    assert read_pairs(saved(text), NAMES) == [("NA", "007")]


def test_variables_may_be_called_like_headings(saved):
    assert read_pairs(saved("cause,effect\n"), ["cause", "effect"]) == [("cause", "effect")]
    assert read_order(saved("a\nname\nb\n"), ["a", "b", "name"]) == ["a", "name", "b"]


def test_a_header_alone_states_nothing(saved):
    assert read_pairs(saved("source,target,weight\n"), NAMES) == []
    assert read_constraints(saved("constraint,source,target\n")) == {}


@pytest.mark.parametrize("text", ["NA,007\np44/42\n", "variable,tier\np44/42,10\nNA,2\n007,2\n"])
def test_tier_files(saved, text):
    assert read_tiers(saved(text), NAMES) == [["NA", "007"], ["p44/42"]]


@pytest.mark.parametrize(
    "text",
    [
        "left insula\nNA\n007\n",
        "left insula,NA,007",
        "variable\nleft insula\nNA\n007\n",
        "order,name\n3,007\n1,left insula\n2,NA\n",
    ],
)
def test_order_files(saved, text):
    assert read_order(saved(text), NAMES) == ["left insula", "NA", "007"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("required,a,b\nforbiden,a,c\n", "line 2: 'forbiden' is not one of"),
        ("required,a,b\nrequired,a\n", "line 2: an edge needs two names"),
        ("tier,a\n", "line 1: 'tier' needs a number"),
        ("required,a,b\ntier 1,,\n", "line 2: 'tier 1' names no variable"),
        ("required,a,b\nconstraint,source,target\nforbidden,a,c\n", "line 2: 'constraint' is not one of"),
        ("", "empty"),
    ],
)
def test_errors_name_the_file_and_the_line(saved, text, message):
    with pytest.raises(InputError, match=f"knowledge.csv.*{message}"):
        read_constraints(saved(text))


def test_names_of_two_words_are_not_two_columns(tmp_path):
    (tmp_path / "order.txt").write_text("right insula\nleft insula\n")
    assert read_order(tmp_path / "order.txt", ["left insula", "right insula"]) == ["right insula", "left insula"]


def test_an_order_has_no_ties(saved):
    with pytest.raises(InputError, match="'NA' and '007' share a place"):
        read_order(saved("NA,007\np44/42\n"), NAMES)
