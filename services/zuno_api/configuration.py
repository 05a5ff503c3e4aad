"""Reading and editing the global zuno.json. Each edit names the revision that it was made from."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from zuno_api.access import Caller, SignedIn
from zuno_api.catalog import ProviderId
from zuno_api.replies import Cursor, Data, Limit, page
from zuno_proto import config
from zuno_proto.base import Empty, Model
from zuno_proto.config import Document
from zuno_proto.conversation import Json
from zuno_proto.errors import Code, ZunoError

router = APIRouter(prefix="/admin/config", tags=["config"])

REVISION = r"^[0-9a-f]{1,64}$"


class ConfigChange(Model):
    model_config = ConfigDict(extra="forbid")

    revision: str = Field(pattern=REVISION, description="From the read that this is based on.")
    config: Document = Field(repr=False)


class ProviderBlock(Model):
    id: str
    revision: str
    config: Json | None = Field(
        description="In the global file. Null if only a layer above has it."
    )
    effective: Json | None


class ProviderBlockPage(Model):
    data: list[ProviderBlock]
    cursor: str | None
    revision: str


@router.get("")
async def get_config(caller: SignedIn) -> Data[config.ConfigView]:
    """The global file and the merged config, with secrets masked."""
    return Data(data=await caller.call(config.SHOW, Empty()))


@router.put("")
async def replace_config(caller: SignedIn, body: ConfigChange) -> Data[config.Edited]:
    """Replace the global file's value. Its comments and file-only keys stay."""
    return await _edit(caller, body)


@router.patch("")
async def patch_config(caller: SignedIn, body: ConfigChange) -> Data[config.Edited]:
    """Apply `config` as a JSON merge patch: objects merge, and null removes a key."""
    return await _edit(caller, body, merge=True)


@router.post("/catalog/refresh", status_code=204)
async def refresh_catalog(caller: SignedIn) -> None:
    """Download the model catalog now."""
    await caller.call(config.MODELS, config.ModelsQuery(refresh=True))


@router.get("/providers")
async def list_provider_blocks(
    caller: SignedIn, cursor: Cursor = None, limit: Limit = 1000
) -> ProviderBlockPage:
    """The configured providers, with secrets masked."""
    view = await caller.call(config.SHOW, Empty())
    ids, following = page(list(view.effective.get("provider") or ()), cursor, limit)
    data = [_block(view, id) for id in ids]
    return ProviderBlockPage(data=data, cursor=following, revision=view.revision)


@router.get("/providers/{id}")
async def get_provider_block(caller: SignedIn, id: ProviderId) -> Data[ProviderBlock]:
    """One configured provider, with secrets masked."""
    block = _block(await caller.call(config.SHOW, Empty()), id)
    if block.effective is None:
        raise ZunoError(Code.NOT_FOUND, f'The config has no provider "{id}".')
    return Data(data=block)


@router.put("/providers/{id}")
async def put_provider_block(
    caller: SignedIn, id: ProviderId, body: ConfigChange
) -> Data[config.Edited]:
    """Add or replace a provider. Its endpoint cannot change while it has a credential."""
    return await _edit(caller, body, id)


@router.patch("/providers/{id}")
async def patch_provider_block(
    caller: SignedIn, id: ProviderId, body: ConfigChange
) -> Data[config.Edited]:
    """Apply `config` to a provider as a JSON merge patch."""
    return await _edit(caller, body, id, merge=True)


@router.delete("/providers/{id}")
async def delete_provider_block(
    caller: SignedIn, id: ProviderId, revision: Annotated[str, Query(pattern=REVISION)]
) -> Data[config.Edited]:
    """Remove a provider from the global file. Its stored credentials stay."""
    edit = config.Edit(revision=revision, provider=id, value=None)
    return Data(data=await caller.call(config.EDIT, edit))


async def _edit(
    caller: Caller, body: ConfigChange, provider: str | None = None, *, merge: bool = False
) -> Data[config.Edited]:
    edit = config.Edit(revision=body.revision, provider=provider, value=body.config, merge=merge)
    return Data(data=await caller.call(config.EDIT, edit))


def _block(view: config.ConfigView, id: str) -> ProviderBlock:
    written, effective = (
        (doc.get("provider") or {}).get(id) for doc in (view.config, view.effective)
    )
    return ProviderBlock(id=id, revision=view.revision, config=written, effective=effective)
