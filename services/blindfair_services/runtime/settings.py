"""A daemon's settings: settings.toml in its home, overridden by BLINDFAIR_* variables."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, ValidationError
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from blindfair import files
from blindfair.crypto.identity import Party
from blindfair.documents.page_host import PageUrl
from blindfair.errors import InputError
from blindfair.record import explain
from blindfair.rpc.connection import check_address


def _split_at_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split_at_commas)]
Address = Annotated[str, AfterValidator(check_address)]
PORTS: dict[Party, int] = {"modeler": 7401, "regulator": 7402, "coordinator": 7403}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BLINDFAIR_", extra="forbid", frozen=True)

    version: Literal[1] = 1
    listen: Address
    modeler_address: Address = f"localhost:{PORTS['modeler']}"
    regulator_address: Address = f"localhost:{PORTS['regulator']}"
    coordinator_address: Address = f"localhost:{PORTS['coordinator']}"
    public_listen: Address = "127.0.0.1:7400"
    public_address: Address | None = None  # unset: the port of public_listen, on localhost
    web_listen: Address | None = None  # unset: 10,080 above the public port, on loopback, if free
    web_url: PageUrl | None = None  # where people find the page; unset: web_listen, if loopback
    web_certificate: Path | None = None  # with web_key: PEM files; unset: plain HTTP
    web_key: Path | None = None
    web_proxy: Networks = ()  # whose X-Forwarded-For names the caller
    web_wording: Path | None = None  # phrases in place of the page's own
    api_listen: Address | None = None  # the modeler's HTTP API; unset: off
    api_certificate: Path | None = None  # with api_key: PEM files; unset: plain HTTP
    api_key: Path | None = None
    api_proxy: Networks = ()  # who, besides loopback, may send the API plain HTTP
    metrics_listen: Address | None = None
    trust_folder: Path | None = None  # unset: trust/ in the home
    database_url: str | None = Field(default=None, repr=False)  # unset: state.db in the home
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    public_rate: int = Field(default=5_000, ge=1)  # calls a second from one address
    claim_limit: int = Field(default=100, ge=0)  # caps a certificate's ration of claims
    answer_hours: float = Field(default=72, ge=0, le=8784)  # for the modeler, in a challenge
    patience_seconds: float = Field(default=600, gt=0)  # for the other party's next message
    grace_seconds: float = Field(default=20, ge=0)  # for running jobs, when asked to stop

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    def address_of(self, party: Party) -> str:
        return str(getattr(self, f"{party}_address"))


def read_values(path: Path) -> dict[str, Any]:
    content = files.read(path)
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def parse(values: dict[str, Any]) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        raise InputError(f"A setting is not valid: {explain(error)}") from None


def write_values(path: Path, values: dict[str, Any]) -> None:
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()]
    files.write(path, "".join(lines), private=True)
