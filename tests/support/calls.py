"""A stand-in for Twilio: it follows our TwiML, and signs each webhook with Twilio's library."""

import secrets
from xml.etree import ElementTree

from twilio.request_validator import RequestValidator

AUTH_TOKEN = "a-test-token-that-opens-nothing"


class Phone:
    def __init__(self, service, number="+441632960001", address=None):
        self.service = service
        self.address = address or service.url  # As Twilio knows it.
        self.call = {"CallSid": f"CA{secrets.token_hex(16)}", "From": number}
        self.next = f"{self.address}/webhooks/twilio/voice"

    def post(self, url, token=AUTH_TOKEN, **fields):
        assert url.startswith(self.address)
        form = self.call | fields
        signature = RequestValidator(token).compute_signature(url, form)
        path = url.removeprefix(self.address)
        return self.service.http.post(path, data=form, headers={"X-Twilio-Signature": signature})

    def send(self, url=None, **fields):
        """What the caller hears next."""
        self.last = url or self.next
        response = self.post(self.last, **fields).raise_for_status()
        assert response.headers["content-type"].startswith("text/xml")
        self.twiml = ElementTree.fromstring(response.content)
        gather = self.twiml.find("Gather")
        self.next = self.twiml.findtext("Redirect") if gather is None else gather.get("action")
        assert (self.next is None) == (self.twiml.find("Hangup") is not None)
        return self.twiml.findtext(".//Say")

    def say(self, words, confidence="0.9"):
        return self.send(SpeechResult=words, Confidence=confidence)

    def hang_up(self):
        url = f"{self.address}/webhooks/twilio/status"
        self.post(url, CallStatus="completed").raise_for_status()
