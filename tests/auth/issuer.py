"""A strict ChatGPT issuer and URL-login host on loopback. It imports nothing from Zuno.

Codes and refresh tokens work once, and a reused refresh token revokes its successors.
`complaints` lists every request that broke the protocol.
"""

import asyncio
import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import asynccontextmanager
from urllib.parse import urlencode

from aiohttp import web

from tests.standins.threaded import ThreadedServer

CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann"
CALLBACKS = [f"http://localhost:{port}/auth/callback" for port in (1455, 1457)]
AUTHORIZE = {
    "response_type": "code",
    "client_id": CLIENT_ID,
    "scope": "openid profile email offline_access api.connectors.read api.connectors.invoke",
    "code_challenge_method": "S256",
    "id_token_add_organizations": "true",
    "codex_cli_simplified_flow": "true",
    "originator": "zuno",
}
USER_CODE = "WXYZ-1234"


def b64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def jwt(**claims):
    return ".".join([b64(b'{"alg":"none"}'), b64(json.dumps(claims).encode()), "sig"])


def s256(verifier):
    return b64(hashlib.sha256(verifier.encode()).digest())


class Issuer(ThreadedServer):
    def __init__(self, accepted_keys):
        """Each access token is added to `accepted_keys`, which is the stand-in provider's."""
        self.account = "acct-1"
        self.complaints = []
        self.refreshes = []  # the refresh tokens presented
        self.issued = []  # the token responses
        self.faults = []  # (status, body) for the next refreshes
        self.omit = ()  # fields left out of token responses
        self.may_answer = threading.Event()  # cleared, a refresh is spent but its answer waits
        self.may_answer.set()
        self.device_approved = False
        self.polls = []  # their times
        self.poll_status = 403
        self.well_known = None
        self.fetches = 0
        self._accepted = accepted_keys
        self._codes = {}
        self._live = set()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def entry(self, expires_in=-10):
        """A login as an auth.json holds it."""
        tokens = self._mint()
        if expires_in <= 0:
            del self._accepted[tokens["access_token"]]
        return {
            "type": "oauth",
            "access": tokens["access_token"],
            "refresh": tokens["refresh_token"],
            "expires": int((time.time() + expires_in) * 1000),
            "accountId": self.account,
        }

    @asynccontextmanager
    async def listening(self):
        app = web.Application()
        app.router.add_get("/oauth/authorize", self._authorize)
        app.router.add_post("/oauth/token", self._token)
        app.router.add_post("/api/accounts/deviceauth/usercode", self._user_code)
        app.router.add_post("/api/accounts/deviceauth/token", self._poll)
        app.router.add_get("/.well-known/zuno", self._describe)
        runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    def _require(self, condition, complaint):
        if not condition:
            self.complaints.append(complaint)
            raise web.HTTPBadRequest(text='{"error": "invalid_request"}')

    def _mint(self):
        auth = {"chatgpt_account_id": self.account, "chatgpt_compute_residency": "eu"}
        claims = {"https://api.openai.com/auth": auth}
        tokens = {
            "access_token": jwt(jti=secrets.token_hex(8), exp=int(time.time()) + 7200, **claims),
            "id_token": jwt(**claims),
            "refresh_token": "rt-" + secrets.token_hex(8),
            "expires_in": 3600,
        }
        self._accepted[tokens["access_token"]] = self.account
        self._live.add(tokens["refresh_token"])
        self.issued.append(tokens)
        return tokens

    def _new_code(self, challenge, redirect):
        code = secrets.token_urlsafe(12)
        self._codes[code] = (challenge, redirect)
        return code

    async def _authorize(self, request):
        query = dict(request.query)
        state, challenge = query.pop("state", ""), query.pop("code_challenge", "")
        redirect = query.pop("redirect_uri", "")
        self._require(query == AUTHORIZE, f"authorize: {query}")
        self._require(redirect in CALLBACKS, f"redirect_uri: {redirect}")
        self._require(len(state) >= 22 and len(challenge) == 43, "weak state or challenge")
        answer = {"code": self._new_code(challenge, redirect), "state": state}
        raise web.HTTPFound(f"{redirect}?{urlencode(answer)}")

    async def _token(self, request):
        self._require(request.content_type == "application/x-www-form-urlencoded", "not a form")
        form = dict(await request.post())
        self._require(form.pop("client_id", None) == CLIENT_ID, "client_id")
        grant = form.pop("grant_type", None)
        if grant == "refresh_token":
            self._require(form.keys() == {"refresh_token"}, f"refresh: {list(form)}")
            return await self._refresh(form["refresh_token"])
        self._require(grant == "authorization_code", f"grant_type: {grant}")
        self._require(form.keys() == {"code", "code_verifier", "redirect_uri"}, f"{list(form)}")
        self._require(43 <= len(form["code_verifier"]) <= 128, "verifier length")
        proof = (s256(form["code_verifier"]), form["redirect_uri"])
        self._require(self._codes.pop(form["code"], None) == proof, "code, verifier or redirect")
        return self._answer()

    async def _refresh(self, token):
        self.refreshes.append(token)
        if self.faults:
            status, body = self.faults.pop(0)
            return web.json_response(body, status=status)
        if token not in self._live:
            self._live.clear()
            error = {"code": "refresh_token_reused", "message": f"{token} was already used"}
            return web.json_response({"error": error}, status=401)
        if "refresh_token" not in self.omit:
            self._live.remove(token)
        while not self.may_answer.is_set():
            await asyncio.sleep(0.01)
        return self._answer()

    def _answer(self):
        return web.json_response({k: v for k, v in self._mint().items() if k not in self.omit})

    async def _user_code(self, request):
        self._require(request.content_type == "application/json", "not JSON")
        self._require(await request.json() == {"client_id": CLIENT_ID}, "usercode")
        return web.json_response({"device_auth_id": "d1", "usercode": USER_CODE, "interval": "1"})

    async def _poll(self, request):
        self._require(
            await request.json() == {"device_auth_id": "d1", "user_code": USER_CODE}, "poll"
        )
        now = time.monotonic()
        self._require(not self.polls or now - self.polls[-1] > 0.9, "polled too fast")
        self.polls.append(now)
        if not self.device_approved:
            return web.Response(status=self.poll_status)
        verifier = secrets.token_urlsafe(48)
        code = self._new_code(s256(verifier), f"{self.url}/deviceauth/callback")
        return web.json_response({"authorization_code": code, "code_verifier": verifier})

    async def _describe(self, request):
        self.fetches += 1
        self._require(not request.query, "a query on the well-known URL")
        return web.json_response(self.well_known, status=200 if self.well_known else 404)
