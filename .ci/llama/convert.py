"""Downloads SmolLM2-135M-Instruct and writes it as 8-bit GGUF. Usage: convert.py DOWNLOAD_DIR OUT"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from gguf import GGMLQuantizationType as Format
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def rotary_order(rows: int, head_size: int) -> list[int]:
    """Hugging Face rotates row i of a head with row i + half. llama.cpp wants each such pair adjacent."""
    half = head_size // 2
    return [row for head in range(0, rows, head_size) for i in range(head, head + half) for row in (i, i + half)]


def add_vocabulary(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        types[added["id"]] = gguf.TokenType.CONTROL
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list([tokens[number] for number in range(len(tokens))])
    out.add_token_types(types)
    # The merges, the special tokens and the chat template.
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False
    special.add_to_gguf(out, quiet=True)


def convert(folder: Path, path: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    out = gguf.GGUFWriter(path, arch="llama")
    for key, add in {
        "hidden_size": out.add_embedding_length,
        "intermediate_size": out.add_feed_forward_length,
        "max_position_embeddings": out.add_context_length,
        "num_attention_heads": out.add_head_count,
        "num_hidden_layers": out.add_block_count,
        "num_key_value_heads": out.add_head_count_kv,
        "rms_norm_eps": out.add_layer_norm_rms_eps,
        "rope_theta": out.add_rope_freq_base,
    }.items():
        add(config[key])
    add_vocabulary(out, folder)

    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in sorted(safetensors.deserialize((folder / "model.safetensors").read_bytes())):
        values = gguf.dequantize(np.frombuffer(stored["data"], np.uint8), Format[stored["dtype"]])
        values = values.reshape(stored["shape"])
        module = name.removesuffix(".weight")
        if module.endswith(("q_proj", "k_proj")):
            values = values[rotary_order(len(values), head_size)]
        kept_as = Format.F32 if module.endswith("norm") else Format.Q8_0
        out.add_tensor(f"{renamed[module]}.weight", gguf.quantize(values, kept_as), raw_dtype=kept_as)

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    download, target = map(Path, sys.argv[1:])
    for file in FILES:
        hf_hub_download(REPOSITORY, file, local_dir=download)
    convert(download, target)
