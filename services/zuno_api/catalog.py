"""The models and providers that the caller may use."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from zuno_api.access import SignedIn
from zuno_api.replies import Cursor, Data, Limit, page
from zuno_proto import config
from zuno_proto.base import Model
from zuno_proto.errors import Code, ZunoError

router = APIRouter(tags=["catalog"])

ProviderId = Annotated[str, Path(max_length=100, description="A provider's id.")]


class ModelPage(Model):
    data: list[config.ModelInfo]
    cursor: str | None
    aliases: list[config.AliasInfo]
    default: str | None


class ProviderPage(Model):
    data: list[config.ProviderInfo]
    cursor: str | None


@router.get("/api/model")
async def list_usable_models(
    caller: SignedIn,
    provider: Annotated[str | None, Query(max_length=100)] = None,
    cursor: Cursor = None,
    limit: Limit = 1000,
) -> ModelPage:
    """The models and aliases that you may use, with limits, prices and variants."""
    found = await caller.call(config.MODELS, config.ModelsQuery(provider=provider))
    models = {model.full_name: model for model in found.models}
    names, following = page(list(models), cursor, limit)
    data = [models[name] for name in names]
    return ModelPage(data=data, cursor=following, aliases=found.aliases, default=found.default)


@router.get("/api/provider")
async def list_usable_providers(
    caller: SignedIn, cursor: Cursor = None, limit: Limit = 1000
) -> ProviderPage:
    """The providers that are configured or have a key, and have a model that you may use."""
    found = await caller.call(config.MODELS, config.ModelsQuery())
    providers = {provider.id: provider for provider in found.providers}
    ids, following = page(list(providers), cursor, limit)
    return ProviderPage(data=[providers[id] for id in ids], cursor=following)


@router.get("/api/provider/{id}")
async def get_usable_provider(caller: SignedIn, id: ProviderId) -> Data[config.ProviderInfo]:
    """One provider, with the ids of the models that you may use."""
    found = await caller.call(config.MODELS, config.ModelsQuery(provider=id))
    if not found.providers:
        raise ZunoError(Code.NOT_FOUND, f"{id} has no model that you may use. Ask an admin.")
    return Data(data=found.providers[0])
