"""Writes a SmolLM checkpoint as a quantised GGUF file, one tensor in memory at a time."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

# Few enough rows to stay in the CPU's cache through numpy's many passes over them.
_ROWS = 64


class _Family(NamedTuple):
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str
    chat_template: str | None = None
    """In place of the checkpoint's own."""


# SmolLM3's own template puts today's date in the prompt, and has the model think at length.
_SMOLLM3_TEMPLATE = r"""
{{- "<|im_start|>system\n## Metadata\n\nReasoning Mode: /no_think\n\n## Custom Instructions\n\n" -}}
{{- messages[0].content if messages[0].role == "system" else "You are a helpful assistant." -}}
{{- "\n\n" -}}
{%- set opening = "<|im_start|>assistant\n<think>\n\n</think>\n" -%}
{%- for message in messages if not (message.role == "system") -%}
    {{- opening if message.role == "assistant" else "<|im_start|>user\n" -}}
    {{- message.content + "<|im_end|>\n" -}}
{%- endfor -%}
{{- opening if add_generation_prompt else "" -}}
"""
_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, "llama-bpe", _SMOLLM3_TEMPLATE.strip()),
}


class _Tensor(NamedTuple):
    name: str
    shape: list[int]
    shard: Path
    offset: int

    def read(self) -> NDArray[np.uint16]:
        bits = np.fromfile(self.shard, np.uint16, math.prod(self.shape), offset=self.offset)
        return bits.reshape(-1, self.shape[-1])


def convert(
    folder: Path, out: Path, quantisation: str, on_progress: Callable[[int, int], None]
) -> None:
    """`on_progress` gets the bytes done and the total, and may raise to stop the work."""
    config = json.loads((folder / "config.json").read_bytes())
    family = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(out, gguf.MODEL_ARCH_NAMES[family.architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, family)
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    tensors = [(tensor, _kind(tensor, quantisation)) for tensor in _tensors(folder)]
    for tensor, kind in tensors:
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        target = names.get_name(tensor.name, try_suffixes=(".weight",)) or tensor.name
        writer.add_tensor_info(target, tensor.shape, np.dtype("f4"), size, kind)
    done, total = 0, sum(2 * math.prod(tensor.shape) for tensor, _ in tensors)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor, kind in tensors:
            on_progress(done, total)
            bits = tensor.read()
            if count := heads.get(tensor.name.split(".")[-2]):
                bits = _interleave_rotary(bits, count)
            writer.write_tensor_data(_quantise(bits, kind))
            done += bits.nbytes
    finally:
        writer.close()
    on_progress(total, total)


def _tensors(folder: Path) -> Iterator[_Tensor]:
    for shard in sorted(folder.glob("model*.safetensors")):
        with shard.open("rb") as source:
            entries = json.loads(source.read(int.from_bytes(source.read(8), "little")))
            start = source.tell()
        entries.pop("__metadata__", None)
        for name, entry in entries.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}, not BF16")
            yield _Tensor(name, entry["shape"], shard, start + entry["data_offsets"][0])


def _kind(tensor: _Tensor, quantisation: str) -> Kind:
    if len(tensor.shape) == 1:
        return Kind.F32
    # The embedding is also the output layer, where rounding changes which token is chosen.
    return Kind.Q8_0 if "embed_tokens" in tensor.name else Kind[quantisation]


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


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, family: _Family) -> None:
    spec = json.loads((folder / "tokenizer.json").read_bytes())
    added, kind = spec["added_tokens"], gguf.TokenType
    vocab = spec["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {t["content"]: kind.CONTROL if t["special"] else kind.USER_DEFINED for t in added}
    tokens = sorted(vocab, key=vocab.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, kind.NORMAL) for token in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False
    special.chat_template = family.chat_template or special.chat_template
    special.add_to_gguf(writer)
