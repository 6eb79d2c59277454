"""What a serving process needs of language. Nothing here fits a model or writes a file."""

from functools import cache
from pathlib import Path

from policy_core.domain.model import Domain
from policy_core.domain.tables import read_bytes
from policy_core.language.model import Model
from policy_core.language.parser import LinearParser
from policy_core.language.speaker import TemplateSpeaker
from policy_core.language.user_words import example_requests, word_user_acts

__all__ = ["example_requests", "load_parser", "load_speaker", "word_user_acts"]

PARSER_FILE = "parser.safetensors"
GENERAL_MODEL = Path(__file__).with_name("general.safetensors")


@cache
def general_model() -> Model:
    return Model.from_bytes(GENERAL_MODEL.read_bytes(), GENERAL_MODEL)


def load_model(folder: Path) -> Model:
    path = folder / PARSER_FILE
    return Model.from_bytes(read_bytes(path), path) if path.exists() else general_model()


def load_parser(domain: Domain, folder: Path, fitted: bytes | None = None) -> LinearParser:
    """The parser in `fitted`, or else the folder's, or else the general one."""
    model = load_model(folder) if fitted is None else Model.from_bytes(fitted, "the stored parser")
    return LinearParser(domain, model)


def load_speaker(domain: Domain) -> TemplateSpeaker:
    return TemplateSpeaker(domain)
