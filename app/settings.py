"""Settings. Each is a `COMPANION_*` variable, which a command's option overrides."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from policy_core.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="COMPANION_", env_ignore_empty=True, frozen=True)

    data: Path = Path("data")
    database_url: str | None = Field(None, repr=False)
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    public_url: str | None = None
    worker: bool = True
    rate_limit: bool = True
    most_connections: int = Field(10_000, ge=10, le=500_000)
    abandon_after: float = Field(1800, gt=0)
    prolific_keys_url: str = "https://api.prolific.com/.well-known/study/jwks.json"
    simulated_users: bool = False
    gate_environment: Literal["typed", "paper", "shifted"] = "typed"
    metrics_token: str | None = Field(None, min_length=16, repr=False)
    speech: Literal["browser", "server", "off"] = "browser"
    speech_model: str = "openai/whisper-base"
    speech_language: str = Field("en-GB", pattern=r"^en-[A-Z]{2}$")
    twilio_auth_token: str | None = Field(None, repr=False)
    phone_number: str | None = Field(None, pattern=r"^\+?[0-9(][0-9 ()-]{4,24}$")
    embed_origins: str = ""  # With spaces between them.

    # These live in the store. Giving one changes it there; leaving it out keeps what is there.
    domain: Path | None = None
    scheme: str | None = None
    from_scratch: bool | None = None
    budget: int | None = Field(None, ge=0, le=1_000_000_000)
    teacher_deadline: float | None = Field(None, gt=0, le=300)

    @field_validator("public_url")
    @classmethod
    def _address(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r"https?://[^/\s?#]+(/[^\s?#]*)?", given):
            raise ValueError("give a whole address with no query, such as https://lab.example/bot")
        return given

    @field_validator("embed_origins")
    @classmethod
    def _origins(cls, given: str) -> str:
        origins = [origin.removesuffix("/") for origin in given.replace(",", " ").split()]
        for origin in origins:
            if not re.fullmatch(r"https?://(\*\.)?[A-Za-z0-9.-]+(:[0-9]+)?", origin):
                raise ValueError(f"{origin!r} is not an origin, such as https://example.org")
        return " ".join(origins)

    def as_variables(self) -> dict[str, str]:
        """For a child process."""
        given = self.model_dump(exclude_none=True).items()
        return {f"COMPANION_{name.upper()}": str(value) for name, value in given}

    @property
    def address(self) -> str:
        """Where people reach the service, with no slash at the end."""
        if self.public_url:
            return self.public_url.rstrip("/")
        host = "127.0.0.1" if self.host in ("0.0.0.0", "::") else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


def load_settings(**options: Any) -> Settings:
    """Settings from the environment and from those options that were given."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        name = str(fault["loc"][0])
        cause = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"Bad setting {name} (COMPANION_{name.upper()}): {cause}.") from None
