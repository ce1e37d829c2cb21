"""Writes a SmolLM2 checkpoint as a quantised GGUF file, one tensor in memory at a time."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

# Few enough rows to stay in the CPU's cache through numpy's many passes over them.
_ROWS = 64


def convert(
    folder: Path, out: Path, quantisation: str, on_progress: Callable[[int, int], None]
) -> None:
    """`on_progress` gets the bytes done and the total, and may raise to stop the work."""
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(out, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    with (folder / "model.safetensors").open("rb") as source:
        entries = json.loads(source.read(int.from_bytes(source.read(8), "little")))
        entries.pop("__metadata__", None)
        start = source.tell()
        total = max(entry["data_offsets"][1] for entry in entries.values())
        kinds = {name: _kind(name, entry, quantisation) for name, entry in entries.items()}
        for name, entry in entries.items():
            size = math.prod(gguf.quant_shape_to_byte_shape(entry["shape"], kinds[name]))
            target = names.get_name(name, try_suffixes=(".weight",)) or name
            writer.add_tensor_info(target, entry["shape"], np.dtype("f4"), size, kinds[name])
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            done = 0
            for name, entry in entries.items():
                on_progress(done, total)
                bits = _read(source, start, entry)
                if count := heads.get(name.split(".")[-2]):
                    bits = _interleave_rotary(bits, count)
                writer.write_tensor_data(_quantise(bits, kinds[name]))
                done += bits.nbytes
        finally:
            writer.close()
    on_progress(total, total)


def _kind(name: str, entry: dict[str, Any], quantisation: str) -> Kind:
    if entry["dtype"] != "BF16":
        raise ValueError(f"{name} is {entry['dtype']}, not BF16")
    if len(entry["shape"]) == 1:
        return Kind.F32
    # The embedding is also the output layer, where rounding changes which token is chosen.
    return Kind.Q8_0 if "embed_tokens" in name else Kind[quantisation]


def _read(source: BinaryIO, start: int, entry: dict[str, Any]) -> NDArray[np.uint16]:
    low, high = entry["data_offsets"]
    source.seek(start + low)
    return np.frombuffer(source.read(high - low), np.uint16).reshape(-1, entry["shape"][-1])


def _interleave_rotary(bits: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """Hugging Face splits each head's rotary pairs into two halves; llama.cpp interleaves them."""
    return bits.reshape(heads, 2, -1, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)


def _quantise(bits: NDArray[np.uint16], kind: Kind) -> NDArray[Any]:
    # numpy has no bfloat16, which is the upper half of a float32.
    blocks = (bits[row : row + _ROWS].astype(np.uint32) << 16 for row in range(0, len(bits), _ROWS))
    return np.concatenate([gguf.quants.quantize(block.view(np.float32), kind) for block in blocks])


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    spec = json.loads((folder / "tokenizer.json").read_bytes())
    vocab = spec["model"]["vocab"]
    special = {token["content"] for token in spec["added_tokens"]}
    tokens = sorted(vocab, key=vocab.get)
    kind = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kind.CONTROL if t in special else kind.NORMAL for t in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
