"""A Whisper model, run by CTranslate2, that gives a scored n-best list."""

import os
from collections import defaultdict
from pathlib import Path

import ctranslate2
import numpy as np
from filelock import FileLock
from huggingface_hub import cached_assets_path, snapshot_download
from transformers import WhisperProcessor
from transformers.utils import logging

from app.speech.clips import RATE, BadClip, Samples
from policy_core.acts import Transcript
from policy_core.language.error_rates import spoken_words

BEAMS = 5
MOST_HINT_TOKENS = 200  # Whisper reads at most 223 before the clip.
TOKENS_A_SECOND = 8  # More than anyone says. It stops a model that has begun to repeat itself.
QUIETEST = 0.004  # The peak below which a clip is silence, to which Whisper would invent words.
NO_SPEECH = 0.6


class Whisper:
    def __init__(self, model: str) -> None:
        """`model` is a name on the Hugging Face Hub, or a folder of the same files."""
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        folder = _converted(model)
        threads = min(4, max(1, (os.cpu_count() or 1) - 1))  # Leave a core for the chats.
        self._model = ctranslate2.models.Whisper(str(folder), intra_threads=threads)
        self._processor = WhisperProcessor.from_pretrained(folder)
        self._tokens = self._processor.tokenizer
        task = ["<|en|>", "<|transcribe|>"] if self._model.is_multilingual else []
        start = ["<|startoftranscript|>", *task, "<|notimestamps|>"]
        self._start = self._tokens.convert_tokens_to_ids(start)

    def transcribe(self, samples: Samples, hints: list[str]) -> list[Transcript]:
        """What was said, likeliest first. The hints go before it, as if they had just been said."""
        nothing = BadClip("no_speech", "No speech was heard. Try again, nearer the microphone.")
        if np.abs(samples).max(initial=0.0) < QUIETEST:
            raise nothing
        features = self._processor.feature_extractor(
            samples, sampling_rate=RATE, return_tensors="np"
        )
        prompt = self._primer(hints) + self._start
        most_tokens = 16 + TOKENS_A_SECOND * len(samples) // RATE
        [result] = self._model.generate(
            ctranslate2.StorageView.from_array(np.ascontiguousarray(features.input_features)),
            [prompt],
            beam_size=BEAMS,
            num_hypotheses=BEAMS,
            max_length=min(448, max(len(prompt) + most_tokens, 2 * most_tokens)),
            return_scores=True,
            return_no_speech_prob=True,
        )
        # Readings that differ only in case or punctuation are one reading.
        texts: dict[tuple[str, ...], str] = {}
        chances: dict[tuple[str, ...], float] = defaultdict(float)
        for tokens, mean_log in zip(result.sequences_ids, result.scores, strict=True):
            text = self._tokens.decode(tokens, skip_special_tokens=True).strip()
            if words := tuple(spoken_words(text)):
                texts.setdefault(words, text)
                chances[words] += float(np.exp(mean_log * len(tokens)))
        total = sum(chances.values())
        if not total or result.no_speech_prob > NO_SPEECH:
            raise nothing
        found = [Transcript(texts[words], chance / total) for words, chance in chances.items()]
        return sorted(found, key=lambda transcript: -transcript.score)

    def _primer(self, hints: list[str]) -> list[int]:
        tokens: list[int] = []
        for hint in hints:
            more = self._tokens.encode(
                f" {hint},", add_special_tokens=False, split_special_tokens=True
            )
            if len(tokens) + len(more) > MOST_HINT_TOKENS:
                break
            tokens += more
        if not tokens:
            return []
        previous, stop = self._tokens.convert_tokens_to_ids(["<|startofprev|>", "."])
        return [previous, *tokens[:-1], stop]


def _converted(model: str) -> Path:
    """The model with 8-bit weights, made once and kept in the Hub's cache for such things."""
    local = Path(model).is_dir()
    name = model
    if local:  # Its files may have been replaced since.
        changed = max((file.stat().st_mtime_ns for file in Path(model).iterdir()), default=0)
        name = f"{Path(model).resolve().name}-{changed}"
    folder: Path = cached_assets_path("companion", "whisper", name) / "int8"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            files = ["*.json", "*.txt", "*.safetensors"]
            source = model if local else snapshot_download(model, allow_patterns=files)
            partial = folder.with_suffix(".partial")
            converter = ctranslate2.converters.TransformersConverter(source)
            converter.convert(str(partial), quantization="int8", force=True)
            WhisperProcessor.from_pretrained(source).save_pretrained(partial)
            partial.rename(folder)
    return folder
