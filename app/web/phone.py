"""Twilio's voice webhooks. A call's place in its dialogue travels in the URL, which is signed."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from app.services.channels.calls import Call, Heard, Prompt
from app.services.channels.voice import hints
from app.services.refusals import Forbidden, NotFound, Unavailable
from app.services.runtime import Runtime
from app.web.access import Services
from app.web.errors import EXPECTED, as_refusal
from app.web.frames import LONGEST_TEXT, Name
from app.web.pages import own_path
from policy_core.episode import Ending

PATH = "/webhooks/twilio"
CALL_IS_OVER = ("completed", "busy", "failed", "no-answer", "canceled")

router = APIRouter(prefix=PATH, include_in_schema=False)


class Posted(BaseModel):
    call: Name = Field(alias="CallSid", min_length=1)
    status: Name = Field("", alias="CallStatus")
    caller: Name = Field("", alias="From")
    words: str = Field("", alias="SpeechResult")
    confidence: float | None = Field(None, alias="Confidence", ge=0, le=1)
    keys: Name = Field("", alias="Digits")

    @property
    def heard(self) -> Heard:
        words = self.words.replace("\x00", "").strip()[:LONGEST_TEXT]
        return Heard(words, self.confidence, self.keys)


async def _signed(request: Request, services: Services) -> Posted:
    settings = services.settings
    if settings.twilio_auth_token is None:
        raise NotFound("phone_off", "The phone is off: COMPANION_TWILIO_AUTH_TOKEN is not set.")
    try:
        from twilio.request_validator import RequestValidator
    except ImportError:
        advice = "Install Companion with the `phone` extra: see docs/phone.md."
        raise Unavailable("missing_extra", advice) from None
    # The address that Twilio was given, whatever a proxy has made of it since.
    query = request.scope["query_string"].decode("latin-1")
    url = settings.address + own_path(request) + (f"?{query}" if query else "")
    form = await request.form(max_files=0)
    signature = request.headers.get("x-twilio-signature", "")
    if not RequestValidator(settings.twilio_auth_token).validate(url, form, signature):
        advice = "Check COMPANION_TWILIO_AUTH_TOKEN and COMPANION_PUBLIC_URL."
        raise Forbidden("bad_signature", f"Twilio's signature does not match. {advice}")
    return Posted.model_validate({name: value for name, value in form.items() if value})


Signed = Annotated[Posted, Depends(_signed)]
Count = Annotated[int, Query(ge=0, lt=2**31)]


@router.post("/status", status_code=204)
async def call_status(services: Services, posted: Signed) -> None:
    if posted.status in CALL_IS_OVER:
        await Call(services, posted.call).end(Ending.USER_LEFT)


@router.post("/{step}")
async def call_step(
    services: Services,
    posted: Signed,
    step: Literal["voice", "begin", "turn", "hold", "rating"],
    turn: Count = 1,
    tries: Count = 0,
) -> Response:
    call = Call(services, posted.call)
    try:
        match step:
            case "voice":
                prompt = await call.greet()
            case "begin":
                prompt = await call.begin(posted.heard, posted.caller, tries)
            case "turn":
                prompt = await call.turn(posted.heard, turn, tries)
            case "hold":
                prompt = await call.hold(turn)
            case "rating":
                prompt = await call.rate(posted.heard, tries)
    except EXPECTED as error:  # To an error status, Twilio reads out a message of its own.
        prompt = Prompt(f"{as_refusal(error)} Goodbye.")
    return Response(await _twiml(services, prompt), media_type="text/xml")


async def _twiml(runtime: Runtime, prompt: Prompt) -> str:
    from twilio.twiml.voice_response import VoiceResponse

    response, settings, board = VoiceResponse(), runtime.settings, runtime.board
    language = settings.speech_language
    url = f"{settings.address}{PATH}/{prompt.step}?{urlencode(prompt.state)}".removesuffix("?")
    speech = "".join(c if c.isprintable() else " " for c in prompt.speech)  # XML has no controls.
    if prompt.step is None:
        response.say(speech, language=language)
        response.hangup()
    elif not prompt.keys:
        response.say(speech, language=language)
        response.redirect(url)
    else:
        domain = (await board.main_pipeline()).domain
        response.gather(
            input="dtmf speech",
            action=url,
            action_on_empty_result=True,
            num_digits=prompt.keys,
            speech_timeout="auto",
            language=language,
            hints="yes,no" if prompt.step == "rating" else ",".join(hints(domain)),
        ).say(speech, language=language)
    return str(response)
