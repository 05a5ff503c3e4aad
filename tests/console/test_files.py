import re
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from zuno_api import app, console

STATIC = Path(console.__file__).with_name("static")
FILES = sorted(path.relative_to(STATIC).as_posix() for path in STATIC.rglob("*.*"))
TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml", "html": "text/html"}


@pytest.fixture
async def http():
    transport = httpx.ASGITransport(app.routes())
    async with httpx.AsyncClient(transport=transport, base_url="http://zuno") as client:
        yield client


async def test_every_page_and_file_comes_with_its_type_and_a_strict_policy(http):
    wanted = {f"/console/static/{name}": TYPES[name.rpartition(".")[2]] for name in FILES}
    wanted |= dict.fromkeys(["/console", "/console/", "/console/sessions/ses_1"], "text/html")
    for path, kind in wanted.items():
        response = await http.get(path)
        assert (response.status_code, response.headers["content-type"].split(";")[0]) == (200, kind)
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
        assert "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|\*|http", policy)
        assert response.headers["x-content-type-options"] == "nosniff"


async def test_a_browser_checks_its_copy_and_is_not_sent_it_again(http):
    first = await http.get("/console/static/js/main.js")
    again = await http.get(first.url, headers={"if-none-match": first.headers["etag"]})
    assert (first.headers["cache-control"], again.status_code) == ("no-cache", 304)


@pytest.mark.parametrize("name", ["%2e%2e/__init__.py", "js", "a%00.js", "x" * 5000, "none.js"])
async def test_nothing_but_its_own_files_is_served(http, name):
    assert (await http.get(f"/console/static/{name}")).status_code == 404


def test_the_wheel_holds_every_file(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {f"zuno_api/console/static/{name}" for name in FILES} <= set(wheel.namelist())
