"""A user's recording as the samples that Whisper takes. It is only ever in memory."""

from dataclasses import dataclass
from io import BytesIO

import av
import numpy as np
from numpy.typing import NDArray

from app.speech import LONGEST_CLIP_SECONDS

RATE = 16_000
# No playlists, which would have FFmpeg open whatever files and addresses they name.
FORMATS = "wav,ogg,matroska,webm,mov,mp4,mp3,flac,aac"

Samples = NDArray[np.float32]


@dataclass
class BadClip(Exception):
    code: str
    detail: str


def decode(clip: bytes) -> Samples:
    resampler, parts, length = av.AudioResampler("flt", "mono", RATE), [], 0
    try:
        with av.open(BytesIO(clip), "r", options={"format_whitelist": FORMATS}) as container:
            for frame in container.decode(audio=0):
                for resampled in resampler.resample(frame):
                    parts.append(resampled.to_ndarray()[0])
                    length += resampled.samples
                if length > LONGEST_CLIP_SECONDS * RATE:
                    limit = f"the limit is {LONGEST_CLIP_SECONDS} seconds"
                    raise BadClip("clip_too_long", f"That recording is too long: {limit}.")
        samples: Samples = np.nan_to_num(np.concatenate(parts, dtype=np.float32)).clip(-1.0, 1.0)
    except (av.FFmpegError, LookupError, ValueError, OSError):
        formats = "WebM, Ogg, MP4, MP3, FLAC or WAV"
        raise BadClip("bad_clip", f"That recording can't be read as {formats}.") from None
    return samples
