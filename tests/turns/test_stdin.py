"""What `zuno run` does with standard input."""

from tests.turns.talk import configure


def test_piped_text_is_never_dropped_in_silence(home, provider):
    configure(home, provider)
    assert "`-f -`" in home.zuno("run", "review", input="the diff").stderr
    both = home.zuno("run", "review", "-f", "-", input="the diff")
    assert "the diff" in both.stdout and both.stderr == ""
    assert "32 M characters" in home.zuno("run", input="y" * (2**25 + 1), ok=False).stderr
