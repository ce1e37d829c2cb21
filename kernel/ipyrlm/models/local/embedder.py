"""Turn texts into vectors that lie close together when the texts mean much the same."""

import hashlib
import os
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.chat import Tokens
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.models.local.weights import Preparation, embedding_files, in_background
from ipyrlm.models.threads import usable_cores

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

DIMENSIONS = 384
_MOST_TOKENS = 256  # The model's authors cut texts here.
_MOST_CHARS = 16 * _MOST_TOKENS
_REMEMBERED = 20_000
_TEXTS_AT_ONCE = 512
_TOKENS_IN_A_BATCH = 512


class Embedder:
    """all-MiniLM-L6-v2. It is fetched and loaded when the first text is embedded."""

    def __init__(self) -> None:
        self._encoder: _Encoder | None = None
        self._recent: OrderedDict[bytes, Vectors] = OrderedDict()
        self._turn = threading.Lock()

    async def embed(self, texts: Sequence[str], reporter: Reporter) -> "Vectors":
        """A row of unit length for each text. Raises ModelError if the model cannot be had."""
        return await in_background(lambda preparation: self._embed(texts, preparation), reporter)

    def _embed(self, texts: Sequence[str], preparation: Preparation) -> "Vectors":
        import numpy as np

        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        with progress(preparation.reporter, "Embedding texts", len(texts)) as advance:
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                # The tokenizer refuses a lone surrogate, which this turns into "?".
                block = [
                    text[:_MOST_CHARS].encode(errors="replace")
                    for text in texts[start : start + _TEXTS_AT_ONCE]
                ]
                with self._turn:
                    for done in self._remember(block, preparation):
                        preparation.raise_if_abandoned()
                        advance(start + done)
                    vectors[start : start + len(block)] = [self._recent[_key(t)] for t in block]
        return vectors

    def _remember(self, texts: list[bytes], preparation: Preparation) -> Iterator[int]:
        """Make these texts the most recent ones, yielding how many are done as the work goes on."""
        missing = {}
        for text in texts:
            if (key := _key(text)) in self._recent:
                self._recent.move_to_end(key)
            else:
                missing[text.decode()] = key
        yield (done := len(texts) - len(missing))
        if not missing:
            return
        self._encoder = self._encoder or _Encoder(*embedding_files(preparation))
        for new, vector in self._encoder.encode(list(missing)):
            self._recent[missing[new]] = vector
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
            yield (done := done + 1)


def _key(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()


def _tokenizer(vocabulary: Path) -> Any:
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(str(vocabulary))
    if tokenizers.__version__.startswith("0."):  # Colab's transformers needs such a version.
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MOST_TOKENS)
        return tokenizer
    tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=_MOST_TOKENS)
    return tokenizer.compile()


class _Encoder:
    def __init__(self, network: Path, vocabulary: Path) -> None:
        # ONNX Runtime reports to its makers unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # type: ignore[import-untyped]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        # Threads that spin while they wait starve each other when the cores are shared.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._tokenizer = _tokenizer(vocabulary)
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise ModelError(
                f"Cannot load the embedding model. Delete {vocabulary.parent}, and it will be "
                "downloaded again.",
                tokens=Tokens(),
            ) from error

    def encode(self, texts: list[str]) -> Iterator[tuple[str, "Vectors"]]:
        """Only texts of one length share a batch: with no padding, none affects another."""
        tokens = {text: self._tokenizer.encode(text).ids for text in texts}
        by_length = defaultdict(list)
        for text, ids in tokens.items():
            by_length[len(ids)].append(text)
        for length, alike in by_length.items():
            size = _TOKENS_IN_A_BATCH // length
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                yield from zip(batch, self._run([tokens[text] for text in batch]), strict=True)

    def _run(self, tokens: Sequence[Sequence[int]]) -> list["Vectors"]:
        import numpy as np

        ids = np.array(tokens, np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (states,) = self._session.run(None, inputs)
        return [mean / np.linalg.norm(mean) for mean in states.mean(axis=1)]
