"""What clients may send, as request bodies and as socket frames."""

from typing import Annotated, Any, Literal, Self

from fastapi import Path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.config import JsonDict, JsonValue

from app.services.records import Utterance
from app.services.requests import Answer
from policy_core.acts import Act, Hypothesis, Transcript
from policy_core.teaching.advice import Advice

LONGEST_TEXT = 1000
MOST_HYPOTHESES = 20
MOST_ACTS = 30


def _without_nul(text: str) -> str:
    if "\x00" in text:
        raise ValueError("must not contain a NUL character")
    return text


def _whole(number: object) -> object:
    """To JSON Schema 1.0 is an integer, and some languages write no other kind."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


_NO_NUL = Field(json_schema_extra={"pattern": r"^[^\x00]*$"})
_NOT_BLANK = Field(json_schema_extra={"pattern": r"^\s*[^\s\x00][^\x00]*$"})

Words = Annotated[str, Field(max_length=LONGEST_TEXT), _NO_NUL, AfterValidator(_without_nul)]
Message = Annotated[Words, _NOT_BLANK, AfterValidator(_not_blank)]
Name = Annotated[str, Field(max_length=200), _NO_NUL, AfterValidator(_without_nul)]
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Number = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_whole)]
Id = Annotated[int, Path(ge=0, lt=2**31)]


class Body(BaseModel):
    model_config = ConfigDict(strict=True)


class ActIn(Body):
    act: Name
    slot: Name | None = None
    value: Name | None = None

    def to_act(self) -> Act:
        if (self.act, self.slot) == ("request", "slot"):  # As DSTC2's files write a request.
            return Act("request", self.value)
        return Act(self.act, self.slot, self.value)


class ScoredText(Body):
    text: Words
    score: Score


class ScoredActs(Body):
    acts: Annotated[list[ActIn], Field(max_length=MOST_ACTS)]
    score: Score


NBest = Field(min_length=1, max_length=MOST_HYPOTHESES)


def exactly_one_of(*names: str, example: JsonDict) -> ConfigDict:
    """Tells the schema what a model's validator holds it to."""
    given: list[JsonValue] = [
        {"required": [name], "properties": {name: {"not": {"type": "null"}}}} for name in names
    ]
    return ConfigDict(json_schema_extra={"oneOf": given, "examples": [example]})


class Turn(Body):
    model_config = exactly_one_of(
        "text", "hypotheses", "acts", example={"turn": 1, "text": "cheap Thai food"}
    )

    turn: Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_whole)]
    text: Message | None = None
    hypotheses: Annotated[list[ScoredText], NBest] | None = None
    acts: Annotated[list[ScoredActs], NBest] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.text, self.hypotheses, self.acts).count(None) != 2:
            raise ValueError("give exactly one of text, hypotheses and acts")
        return self

    def to_utterance(self) -> Utterance:
        if self.acts is not None:
            readings = [tuple(act.to_act() for act in entry.acts) for entry in self.acts]
            scores = _probabilities([entry.score for entry in self.acts])
            return Utterance(hypotheses=_best_first(map(Hypothesis, readings, scores)))
        if self.hypotheses is not None:
            texts = [entry.text for entry in self.hypotheses]
            scores = _probabilities([entry.score for entry in self.hypotheses])
            return Utterance(_best_first(map(Transcript, texts, scores)), spoken=True)
        return Utterance([Transcript(self.text or "")])


def _probabilities(scores: list[float]) -> list[float]:
    """Scores that sum to at most 1. Recognisers give all zeros for "unknown": then rank decides."""
    if not any(scores):
        scores = [0.5**rank for rank in range(len(scores))]
    total = max(1.0, sum(scores))
    return [score / total for score in scores]


def _best_first(scored: Any) -> list[Any]:
    return sorted(scored, key=lambda entry: -entry.score)


class Feedback(Body):
    success: bool


class ChatHello(Body):
    type: Literal["hello"]
    token: Name
    after: Number | None = 0


class TurnFrame(Turn):
    type: Literal["turn"]


class FeedbackFrame(Feedback):
    type: Literal["feedback"]


class Ping(Body):
    type: Literal["ping", "pong"]


ChatFrame = Annotated[TurnFrame | FeedbackFrame | Ping, Field(discriminator="type")]


class ConsoleHello(Body):
    type: Literal["hello"]
    token: Name | None = None
    on_duty: bool = True
    seat: Name | None = None


class Example(Body):
    type: Literal["example"]
    request: Number
    action: Number

    def to_answer(self) -> Answer:
        return Answer(Advice(example=self.action))


class Critique(Body):
    type: Literal["critique"]
    request: Number
    good: bool

    def to_answer(self) -> Answer:
        return Answer(Advice(critique=self.good))


class Write(Body):
    type: Literal["write"]
    request: Number
    text: Message

    def to_answer(self) -> Answer:
        return Answer(written_reply=self.text)


class Pass(Body):
    type: Literal["pass"]
    request: Number

    def to_answer(self) -> Answer:
        return Answer()


class Duty(Body):
    type: Literal["duty"]
    on_duty: bool


class TakeOver(Body):
    type: Literal["take_over"]
    dialogue: Name
    once: bool = False


class HandBack(Body):
    type: Literal["hand_back"]


ConsoleFrame = Annotated[
    Example | Critique | Write | Pass | Duty | TakeOver | HandBack | Ping,
    Field(discriminator="type"),
]
