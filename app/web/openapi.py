"""What FastAPI can't see of the API: who may call what, and how a call is refused."""

from typing import Any

from fastapi import FastAPI

from app.web.access import SESSION_COOKIE
from app.web.answers import Refused

Json = dict[str, Any]

DESCRIPTION = """\
Start a dialogue, send its turns, and rate it. An answer is sent only after its turn is stored, \
and sending a turn's number again returns the stored answer. The sockets `/ws/dialogues/{id}` and \
`/ws/teach` are described in docs/api.md, and the limits in docs/limits.md."""

_BEARER = {"type": "http", "scheme": "bearer"}
_SCHEMES = {
    "dialogueToken": _BEARER | {"description": "The `token` that came with the dialogue."},
    "studyPass": _BEARER | {"description": "The `pass` that a worker got on arriving."},
    "staffToken": _BEARER | {"description": "A token made under Your account."},
    "staffLogin": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
    "channelKey": _BEARER | {"description": "A key that an admin issued under Channels."},
    "channelPassword": {"type": "http", "scheme": "basic", "description": "Any name, and the key."},
}
# By how the path starts. Any one of the schemes will do.
_GUARDED = {
    "/api/dialogues/": ("dialogueToken",),
    "/api/study/": ("studyPass",),
    "/api/teach/": ("staffToken", "staffLogin"),
    "/api/admin/": ("staffToken", "staffLogin"),
    "/webhooks/rest/": ("channelKey", "channelPassword"),
}
_OF_ANY_CALL = {"503": "The store is not answering, or the service is overloaded. Send it again."}
_OF_GUARDED_CALLS = {
    "401": "No credential was sent, or it is no longer good.",
    "403": "The credential does not allow this.",
}
_OF_CALLS_WITH_INPUT = {
    "404": "Something that the call names does not exist.",
    "422": "The input is not valid. `detail` says where.",
}
_OF_CALLS_WITH_BODIES = {
    "409": "It does not fit the present state, as a turn that is out of order doesn't.",
    "413": "The body is over the limit.",
    "429": "Too many calls. Wait, and send it again.",
}


def describe_api(app: FastAPI) -> None:
    generate = app.openapi

    def completed() -> Json:
        return app.openapi_schema or _complete(generate())

    app.openapi = completed  # type: ignore[method-assign]


def _complete(schema: Json) -> Json:
    schema["info"]["description"] = DESCRIPTION
    components = schema["components"]
    components["securitySchemes"] = _SCHEMES
    components["schemas"]["Refused"] = Refused.model_json_schema()
    del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
    for path, operations in schema["paths"].items():
        schemes = next((names for start, names in _GUARDED.items() if path.startswith(start)), ())
        for operation in operations.values():
            operation["security"] = [{name: []} for name in schemes]
            operation["responses"] |= _refusals(operation)
    return schema


def _refusals(operation: Json) -> Json:
    reasons = dict(_OF_ANY_CALL)
    if operation["security"]:
        reasons |= _OF_GUARDED_CALLS
    if "parameters" in operation or "requestBody" in operation:
        reasons |= _OF_CALLS_WITH_INPUT
    if "requestBody" in operation:
        reasons |= _OF_CALLS_WITH_BODIES
    reasons = dict(sorted(reasons.items())) | {"default": "Any other refusal."}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refused"}}}
    return {status: {"description": why, "content": content} for status, why in reasons.items()}
