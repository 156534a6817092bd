"""Writes a SmolLM model from Hugging Face as GGUF. llama.cpp's own converter would need PyTorch."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - It teaches NumPy the type bfloat16.
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

repository, destination = sys.argv[1:]
config, tokenizer = (
    json.loads(Path(hf_hub_download(repository, name)).read_text())
    for name in ("config.json", "tokenizer.json")
)
layers, heads, key_heads = (
    config[name] for name in ("num_hidden_layers", "num_attention_heads", "num_key_value_heads")
)

writer = gguf.GGUFWriter(destination, "llama")
writer.add_block_count(layers)
writer.add_head_count(heads)
writer.add_head_count_kv(key_heads)
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if it in special else gguf.TokenType.NORMAL for it in tokens])
writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
# The model's own template has no place for tools.
writer.add_chat_template(Path(__file__).with_name("template.jinja").read_text())

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
for name, weights in load_file(hf_hub_download(repository, "model.safetensors")).items():
    if count := {"q_proj": heads, "k_proj": key_heads}.get(name.split(".")[-2]):
        # Hugging Face keeps each head's rotated pairs in two halves, and llama.cpp side by side.
        weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    kind = "float16" if weights.ndim > 1 else "float32"
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights.astype(kind))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
