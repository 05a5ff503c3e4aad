import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zuno_config import rewrite
from zuno_config.documents import same
from zuno_proto import jsonc

KEYS = st.sampled_from(["a", "b", "c", "//", 'q"', "雪"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5) | st.sampled_from(["", "/* x */", "a,}", "\n"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = ["", "", " ", "\n  ", "\r\n\t", ' // a "note", }\n', "/* {, */", "\n// line\n"]


def untidy(value, random):
    def gap():
        return random.choice(GAPS)

    if isinstance(value, dict):
        items = [f"{json.dumps(k)}{gap()}:{untidy(v, random)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [untidy(item, random) for item in value]
    else:
        return gap() + json.dumps(value) + gap()
    body = ",".join(gap() + item for item in items) + random.choice(["", "," * bool(items)])
    opener, closer = "{}" if isinstance(value, dict) else "[]"
    return gap() + opener + body + gap() + closer + gap()


@given(VALUES, st.randoms(use_true_random=True))
def test_comments_and_trailing_commas_never_change_the_value(value, random):
    assert same(jsonc.parse(untidy(value, random)).value, value)


@settings(max_examples=400)
@given(OBJECTS, OBJECTS, st.randoms(use_true_random=True))
def test_a_rewrite_gives_the_new_value_and_can_be_taken_back(old, new, random):
    text = untidy(old, random)
    splices = rewrite.rewrite(text, new)
    result = rewrite.apply(text, splices)
    assert same(jsonc.parse(result).value, new)
    assert rewrite.apply(result, rewrite.inverse(text, splices)) == text


@given(OBJECTS, OBJECTS, st.sampled_from([None, 2]))
def test_plain_json_stays_plain_json(old, new, indent):
    text = json.dumps(old, indent=indent)
    assert same(json.loads(rewrite.apply(text, rewrite.rewrite(text, new))), new)


@given(OBJECTS, st.randoms(use_true_random=True))
def test_adding_a_key_removes_nothing(old, random):
    text = untidy(old, random)
    assert all(start == end for start, end, _ in rewrite.rewrite(text, old | {"new": {"k": 1}}))


@given(st.text('{}[]",:/*\\ \n1-etrun', max_size=30))
def test_any_text_parses_or_is_a_syntax_fault(text):
    try:
        value = jsonc.parse(text).value
    except jsonc.SyntaxFault as fault:
        assert str(fault)[0].isdigit()
    else:
        assert same(jsonc.parse(json.dumps(value)).value, value)


def test_a_rewrite_follows_the_files_own_layout():
    text = '\ufeff// top\r\n{\r\n\t"a": 1, // one\r\n\t"b": 2,\r\n\t"c": 3 // three\r\n}\r\n'
    assert rewrite.apply(text, rewrite.rewrite(text, {"c": 3, "a": True, "d": {"e": 4}})) == (
        '\ufeff// top\r\n{\r\n\t"a": true, // one\r\n\t"c": 3, // three\r\n'
        '\t"d": {\r\n\t\t"e": 4\r\n\t}\r\n}\r\n'
    )


@pytest.mark.parametrize("text", ["", "// only a comment", "\ufeff"])
def test_a_file_with_no_value_can_be_given_one(text):
    result = rewrite.apply(text, rewrite.rewrite(text, {"a": 1}))
    assert result.startswith(text) and jsonc.parse(result).value == {"a": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "a": 1\n "b": 2}', '3:2: Expected "," or "}"'),
        ('{"a": 1, "a": 2}', '1:10: The key "a" is here twice'),
        ("{'a': 1}", "plain double quotes"),
        ('{"a": "C:\\keys"}', "bad escape"),
        ('{"a": "\\ud800"}', "surrogate"),
        ('{"a": {env:X}}', "in double quotes"),
        ('{"a": 1e999}', "too large"),
        ('{"a": NaN}', "Expected a value"),
        ('{"a": 1 /* ', "never ends"),
        ('{"a": {', "braces pair up"),
        ("[" * 100_000, "64 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_a_syntax_fault_gives_the_place_and_the_cause(text, message):
    with pytest.raises(jsonc.SyntaxFault) as fault:
        jsonc.parse(text)
    assert message in str(fault.value)
