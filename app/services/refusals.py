"""The ways in which a service says no. Nothing has changed when one is raised."""


class Refusal(Exception):
    """`code` is for programs; the message is fit to show a person."""

    status = 400

    def __init__(self, code: str, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after  # In seconds.


class Unidentified(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class TooMany(Refusal):
    status = 429


class OurFault(Refusal):
    status = 500


class Unavailable(Refusal):
    status = 503
