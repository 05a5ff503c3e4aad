"""URL login: a host names a command, which runs here and prints the token."""

import asyncio
import ipaddress
import json
import os
import subprocess
from typing import Annotated

import httpx
from pydantic import Field, ValidationError

from zuno_cli.connection import connect
from zuno_cli.output import note
from zuno_cli.providers import asking
from zuno_net.client import open_client
from zuno_proto import auth
from zuno_proto.base import Empty, Model
from zuno_proto.errors import Code, ZunoError

FETCH_SECONDS = 30
MAX_DOCUMENT_BYTES = 64 * 1024


class _Recipe(Model):
    command: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] = Field(min_length=1)
    env: auth.VariableName


class _Document(Model):
    auth: _Recipe


async def log_in(target: str, scope: auth.Scope, *, trust: bool) -> auth.Changed:
    url = login_url(target)
    if not (trust or asking.at_a_terminal()):
        raise _refusal(
            f"A login to {url} runs a command that the host chooses. Run it at a terminal to "
            "see the command first, or pass --trust-remote-command."
        )
    async with connect() as zuno:
        if scope == "team" and not (await zuno.bus.call(auth.PROVIDERS, Empty())).admin:
            raise ZunoError(Code.FORBIDDEN, "Only an admin can use --team.")
    recipe = await _fetch(url)
    # JSON quoting shows every space, and escapes what a terminal would hide.
    program, *arguments = map(json.dumps, recipe.command)
    note(f"{url} asks to run this command on this machine, to supply {recipe.env}:")
    note("\n".join([f"  program:  {program}", *(f"  argument: {each}" for each in arguments)]))
    if not (trust or await asking.confirm("Run it?", default=False)):
        raise ZunoError(Code.CANCELLED, "The command was not run, and nothing was stored.")
    token = await _run(recipe.command)
    async with connect() as zuno:
        login = auth.UrlLogin(url=url, variable=recipe.env, token=token, scope=scope)
        return await zuno.bus.call(auth.LOGIN_URL, login)


def login_url(target: str) -> str:
    """Whoever can alter the answer chooses the command, so it must not travel in the clear."""
    try:
        url = httpx.URL(target)
        host = url.host
    except (httpx.InvalidURL, UnicodeError):
        raise _refusal("That is not a valid URL.") from None
    if url.userinfo:
        raise _refusal("A login URL must not hold a user or password.")
    secure = url.scheme == "https" or (url.scheme == "http" and _is_loopback_address(host))
    if not (host and secure):
        raise _refusal("A login URL needs https, or http to a loopback address such as 127.0.0.1.")
    cleaned = str(url.copy_with(query=None, fragment=None)).rstrip("/")
    if len(cleaned) > auth.MAX_NAME_CHARS or (url.port or 0) > 65535:
        raise _refusal("That URL is too long, or its port too high.")
    return cleaned


def _is_loopback_address(host: str) -> bool:
    """Not `localhost`: a name is looked up, and the answer could be another machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


async def _fetch(url: str) -> _Recipe:
    address, body = f"{url}/.well-known/zuno", b""
    # Plain http is trusted because it stays on this machine, which through a proxy it would not.
    env = {} if url.startswith("http://") else os.environ
    try:
        async with (
            asyncio.timeout(FETCH_SECONDS),
            open_client(env) as client,
            client.stream("GET", address) as response,
        ):
            if response.status_code != 200:
                raise _refusal(f"{address} answered HTTP {response.status_code}. Check the URL.")
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_DOCUMENT_BYTES:
                    raise _refusal(f"{address} is larger than {MAX_DOCUMENT_BYTES // 1024} KiB.")
    except (httpx.HTTPError, TimeoutError) as error:
        message = f"Cannot fetch {address}: {str(error) or 'it timed out'}."
        raise ZunoError(Code.UNAVAILABLE, message) from None
    try:
        return _Document.model_validate_json(body.decode("utf-8-sig", "replace")).auth
    except ValidationError:
        shape = '{"auth": {"command": ["program", "argument"], "env": "VARIABLE"}}'
        raise _refusal(f"{address} is not shaped like {shape}.") from None


async def _run(command: list[str]) -> str:
    program = json.dumps(command[0])
    stdin = None if asking.at_a_terminal() else subprocess.DEVNULL
    try:
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE)
    except OSError as error:
        raise _refusal(f"Cannot run {program}: {error.strerror}.") from None
    pipe = process.stdout
    assert pipe
    try:
        output = await asking.in_background(lambda: pipe.read(auth.MAX_KEY_CHARS + 1))
        if len(output) > auth.MAX_KEY_CHARS:
            raise _refusal(f"{program} printed too much for a token. Nothing was stored.")
        status = await asking.in_background(process.wait)
    finally:
        process.kill()
    if status != 0:
        raise _refusal(f"{program} ended with status {status}. Nothing was stored.")
    if not output.strip():
        raise _refusal(f"{program} printed no token. Nothing was stored.")
    return output.decode(errors="replace")


def _refusal(message: str) -> ZunoError:
    return ZunoError(Code.INVALID, message)
