"""Transcribes clips from standard input until it closes.

A request is a line of JSON, {"size", "hints"}, and then the clip. Each answer is a line of JSON,
{"hypotheses"} or {"error", "detail"}. So is the first line, which tells how loading went.
"""

import json
import os
import signal
import sys
from typing import Any


def main(model: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the web process, which ends us.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.

    def send(**answer: Any) -> None:
        print(json.dumps(answer), file=answers, flush=True)

    try:
        from app.speech.clips import BadClip, decode
        from app.speech.whisper import Whisper

        whisper = Whisper(model)
    except ImportError as missing:
        advice = "install Companion with the `speech` extra; see docs/speech.md."
        return send(error="missing_extra", detail=f"{missing.name} is missing: {advice}")
    except (OSError, ValueError, RuntimeError) as fault:
        cause = str(fault).partition("\n")[0]
        return send(error="no_model", detail=f"the model {model} did not load: {cause}")
    send()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            samples = decode(sys.stdin.buffer.read(request["size"]))
            send(hypotheses=whisper.transcribe(samples, request["hints"]))
        except BadClip as bad:
            send(error=bad.code, detail=bad.detail)
    return None


if __name__ == "__main__":
    main(sys.argv[1])
