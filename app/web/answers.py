"""The shapes of the chat's answers, for /api/openapi.json.

Routes return ready-made responses, so no turn pays to be checked against these. The tests do that.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from policy_core.episode import Ending


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SystemAct(Answer):
    act: str = Field(description="One of DSTC2's act names.")
    slot: str | None
    value: str | None


class Reply(Answer):
    text: str
    acts: list[SystemAct] = Field(description="Empty if a teacher typed the reply.")


class Opened(Answer):
    id: str
    token: str = Field(description="The bearer token for calls on this dialogue. Shown only once.")
    reply: Reply
    policy_version: int
    participant_id: str | None = Field(description="What staff see in place of `participant`.")


class Answered(Answer):
    turn: int
    text: str | None = Field(description="The user's likeliest words. Null if they sent acts.")
    reply: Reply
    spoken: str = Field(description="The reply, worded to be read aloud.")
    from_person: bool = Field(description="A teacher typed the reply.")
    understood: dict[str, str] = Field(description="Search slot to value, or to `dontcare`.")
    understood_in_words: dict[str, str] = Field(description="The same, as shown to people.")
    ended: bool


class Rated(Answer):
    feedback: bool
    ended: Literal[True]


class History(Answer):
    id: str
    welcome: str
    turns: list[Answered]
    feedback: bool | None
    ended: bool
    ending: Ending | None
    policy_version: int


class Refused(Answer):
    error: str = Field(description="A code for programs, such as `out_of_order`.")
    detail: str = Field(description="A sentence that is fit to show a person.")
