import pytest

from tests.turns.talk import Team, configure


@pytest.fixture
def team(cluster, home, provider):
    """`await team.start(**config)` gives a member's HTTP client for the session API."""
    configure(home, provider)
    return Team(cluster, home, provider)
