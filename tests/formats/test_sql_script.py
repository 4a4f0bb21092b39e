import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgtoll.formats.sql_script import pieces
from pgtoll.formats.text import FormatError


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT ';', 'it''s;', E'\\';', \"a;b\", date'2020-01-01'",
        "SELECT $$;$$, $a$ $$; $a$, a$b$c",
        "SELECT /* ; /* ; */ ; */ 1 -- ;",
        "SELECT 'ends in a backslash\\'",
        "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; END",
    ],
)
def test_a_semicolon_inside_a_statement_does_not_end_it(statement):
    first, second = pieces(f"{statement}\n;;\nBEGIN")
    assert (first.text, second.text) == (f"{statement}\n;", "BEGIN\n;")
    assert (first.planned is not None, second.planned) == (statement.startswith("SELECT"), None)


def test_meta_commands_and_copy_data():
    found = pieces("\\set a 1\nCOPY t FROM stdin;\nit's; data\n\\.\n(SELECT :a) \\gset\n(TABLE t);")
    assert [(piece.line, piece.is_statement, piece.meta, piece.planned) for piece in found] == [
        (1, False, "\\set a 1", None),
        (2, True, None, None),
        (5, True, "\\gset", None),
        (6, True, None, "(TABLE t)"),
    ]
    assert found[1].text.endswith(";\nit's; data\n\\.")


@pytest.mark.parametrize("rest", ["'a", '"a', "$x$ a", "/* a", "(1; SELECT 2", "E'a\\'", "\\echo"])
def test_what_is_left_open_is_reported_with_its_line(rest):
    with pytest.raises(FormatError, match="line 2"):
        pieces(f"SELECT 1;\nSELECT {rest}")


@given(st.text("ab;'\"$/*-\\()\nE ", max_size=40))
def test_pieces_can_be_cut_again(text):
    try:
        found = pieces(text)
    except FormatError:
        return
    again = pieces("\n".join(piece.text for piece in found))
    assert [piece.text for piece in again] == [piece.text for piece in found]
