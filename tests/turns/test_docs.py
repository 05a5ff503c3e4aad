import asyncio
import re
import shutil
from pathlib import Path

import pytest

from tests.harness.home import ZUNO
from tests.standins import Answer

PAGE = Path(__file__).parents[2] / "docs" / "sessions.md"


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="needs jq and curl")
async def test_the_examples_on_the_sessions_page_run(team, home, provider):
    def respond(request):
        wants_tool = request.body.get("tools") and b"function_call_output" not in request.raw
        calls = [("weather", {"city": "Oslo"})] if wants_tool else []
        return Answer("An answer.", reasoning="hm", calls=calls)

    provider.respond = respond
    client = await team.start()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", PAGE.read_text(), re.M | re.S))
    env = home.env | {"URL": team.cluster.url, "TOKEN": client.member.token}
    env["PATH"] = f"{Path(ZUNO).parent}:{env['PATH']}"
    shell = await asyncio.create_subprocess_exec(
        *("bash", "-euxo", "pipefail", "-c", f"ZUNO_URL=$URL ZUNO_TOKEN=$TOKEN\n{script}"),
        env=env,
        cwd=home.root,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, err = await shell.communicate()
    assert shell.returncode == 0, err.decode()
    assert b'"replayedReasoningCapsules": 1' in out
    assert b"Use British spelling." in out
    assert any(b"4 degrees, rain" in request.raw for request in provider.requests)
    assert provider.refusals == []
