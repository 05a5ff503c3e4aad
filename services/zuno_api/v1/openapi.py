"""`/v1` in the OpenAPI document. These handlers never run: `v1` takes the requests first."""

from typing import Annotated, Any

from fastapi import APIRouter, Path
from pydantic import ConfigDict, Field

from zuno_api.access import SignedIn
from zuno_api.v1.models import ListedModel, ModelListing
from zuno_proto.base import Model


class VendorRequest(Model):
    """The vendor's own request. Its documentation describes the other fields."""

    model_config = ConfigDict(extra="allow")

    model: str = Field(min_length=1, max_length=512, description="provider/model, or an alias.")
    stream: bool | None = None


class VendorFault(Model):
    model_config = ConfigDict(extra="allow")

    message: str


class VendorError(Model):
    model_config = ConfigDict(extra="allow")

    error: VendorFault


_REFUSAL = {"model": VendorError, "description": "An error in the vendor's own shape."}
_STREAMS: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

router = APIRouter(prefix="/v1", tags=["compatible"], responses={"4XX": _REFUSAL, "5XX": _REFUSAL})


@router.post("/responses", responses=_STREAMS)
def create_response(_caller: SignedIn, request: VendorRequest) -> Any:
    """OpenAI Responses, for any model. Nothing is stored, so send the whole conversation."""


@router.post("/responses/input_tokens")
def count_response_tokens(_caller: SignedIn, request: VendorRequest) -> Any:
    """Passed on, if the model's provider speaks Responses and counts tokens."""


@router.post("/responses/compact")
def compact_response(_caller: SignedIn, request: VendorRequest) -> Any:
    """Passed on, if the model's provider speaks Responses and compacts conversations."""


@router.post("/chat/completions", responses=_STREAMS)
def create_chat_completion(_caller: SignedIn, request: VendorRequest) -> Any:
    """OpenAI Chat Completions, for any model."""


@router.post("/messages", responses=_STREAMS)
def create_anthropic_message(_caller: SignedIn, request: VendorRequest) -> Any:
    """Anthropic Messages, for any model."""


@router.post("/messages/count_tokens")
def count_message_tokens(_caller: SignedIn, request: VendorRequest) -> Any:
    """Passed on, if the model's provider speaks Messages and counts tokens."""


@router.get("/models", response_model=ModelListing)
def list_compatible_models(_caller: SignedIn) -> Any:
    """Every model and alias that you may use, in a shape that both vendors' SDKs read."""


@router.get("/models/{model}", response_model=ListedModel)
def get_compatible_model(_caller: SignedIn, model: Annotated[str, Path(max_length=512)]) -> Any:
    """One model or alias that you may use."""
