"""Keep embeddings in a recording too, so that replaying it needs no embedding model either."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ipyrlm.agent.task import Embed
from ipyrlm.core.progress import Reporter
from ipyrlm.models.local.embedder import DIMENSIONS
from ipyrlm.store.recording_file import RecordingFile
from ipyrlm.store.reply_cache import fingerprint

if TYPE_CHECKING:
    from ipyrlm.models.local.embedder import Vectors

_HALF_PRECISION = "<f2"


def recorded(embed: Embed, recording: RecordingFile) -> Embed:
    """New vectors are rounded as stored ones are, so that a replay makes the same requests."""

    async def embed_or_replay(texts: Sequence[str], reporter: Reporter) -> "Vectors":
        import numpy as np

        keys = {text: fingerprint("embedding", text.encode(errors="replace")) for text in texts}
        if new := [text for text, key in keys.items() if recording.get(key, bytes) is None]:
            for text, vector in zip(new, await embed(new, reporter), strict=True):
                recording.put(keys[text], vector.astype(_HALF_PRECISION).tobytes())
        joined = b"".join(recording.get(keys[text], bytes) or b"" for text in texts)
        vectors = np.frombuffer(joined, _HALF_PRECISION).reshape(len(texts), DIMENSIONS)
        return vectors.astype(np.float32)

    return embed_or_replay
