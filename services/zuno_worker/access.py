"""Each transport's way in: an endpoint, and the proof of who is asking."""

import asyncio
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from zuno_net.pool import Pool
from zuno_proto.auth import Credential
from zuno_proto.config import Target
from zuno_worker import endpoints
from zuno_worker.endpoints import BEDROCK, VERTEX, Endpoint

if TYPE_CHECKING:
    from zuno_worker.aws import Aws
    from zuno_worker.gcp import Google

# Given a URL, the headers so far and the body, the headers that sign them.
Signer = Callable[[str, Mapping[str, str], bytes], dict[str, str]]

PROJECT_VARIABLES = (
    "GOOGLE_VERTEX_PROJECT",
    "GOOGLE_CLOUD_PROJECT",
    "GCP_PROJECT",
    "GCLOUD_PROJECT",
)
LOCATION_VARIABLES = ("GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION")
DEFAULT_LOCATION = "us-central1"


@dataclass(frozen=True, slots=True, repr=False)
class Access:
    endpoint: Endpoint
    account: str  # the same after a refresh
    secrets: tuple[str, ...]
    headers: dict[str, str] = field(default_factory=dict)
    signer: Signer | None = None
    lifetime: float = math.inf  # seconds for which a cloud's token may be kept
    refused: Callable[[], None] | None = None  # makes a cloud's chain look again next time


class Gate:
    """Chooses the way in. A cloud's library is loaded, in a thread, only when it is needed."""

    def __init__(self, pool: Pool, env: Mapping[str, str]) -> None:
        self._pool = pool
        self._env = env
        self._aws: Aws | None = None
        self._google: Google | None = None

    async def access(self, target: Target, credential: Credential) -> Access:
        transport = target.route.transport
        if credential.kind == "chatgpt":
            endpoint = endpoints.chatgpt(target)
        elif transport in BEDROCK:
            region = await self._region(target, signing=not credential.secret)
            endpoint = endpoints.bedrock(target, region)
            if not credential.secret:
                return await self._signed(target, endpoint, region)
        elif transport in VERTEX:
            project = target.route.options.project or self._variable(*PROJECT_VARIABLES)
            location = self._location(target)
            if not credential.secret:
                return await self._with_google_token(target, project, location)
            endpoint = endpoints.vertex(target, project, location)
        else:
            endpoint = endpoints.keyed(target)
        headers = credential.headers | endpoints.key_header(transport, credential.secret)
        return Access(endpoint, credential.account, (credential.secret,), headers)

    async def host(self, target: Target, *, chatgpt: bool) -> str:
        if chatgpt:
            endpoint = endpoints.chatgpt(target)
        elif target.route.transport in BEDROCK:
            endpoint = endpoints.bedrock(target, await self._region(target, signing=False))
        elif target.route.transport in VERTEX:
            endpoint = endpoints.vertex(target, "any", self._location(target))
        else:
            endpoint = endpoints.keyed(target)
        return str(endpoint.base.origin())

    def _location(self, target: Target) -> str:
        chosen = target.route.options.location or self._variable(*LOCATION_VARIABLES)
        return chosen or DEFAULT_LOCATION

    async def _region(self, target: Target, *, signing: bool) -> str | None:
        options = target.route.options
        region = options.region or self._variable("AWS_REGION", "AWS_DEFAULT_REGION")
        if region or (target.base_url and not signing):
            return region
        return await asyncio.to_thread((await self._load_aws()).region, options.profile)

    async def _signed(self, target: Target, endpoint: Endpoint, region: str | None) -> Access:
        region = endpoints.checked_region(target.route, region)
        aws = await self._load_aws()
        return await asyncio.to_thread(aws.access, target, endpoint, region)

    async def _with_google_token(
        self, target: Target, project: str | None, location: str
    ) -> Access:
        if self._google is None:
            await asyncio.to_thread(__import__, "zuno_worker.gcp")
            from zuno_worker.gcp import Google

            self._google = self._google or Google(self._pool, self._env)
        return await asyncio.to_thread(self._google.access, target, project, location)

    async def _load_aws(self) -> "Aws":
        if self._aws is None:
            await asyncio.to_thread(__import__, "zuno_worker.aws")
            from zuno_worker.aws import Aws

            self._aws = self._aws or Aws(self._env)
        return self._aws

    def _variable(self, *names: str) -> str | None:
        return next(filter(None, (self._env.get(name, "").strip() for name in names)), None)
