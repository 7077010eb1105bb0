"""Small decoders of each family with random weights, and what Transformers makes of them."""

import random

import numpy as np
import tokenizers
import torch
import transformers

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 32}
FAMILIES = {
    "llama": (transformers.LlamaConfig, {"tie_word_embeddings": True}),
    "llama3": (
        transformers.LlamaConfig,
        {"rope_parameters": LLAMA3_ROPE | {"low_freq_factor": 1.0, "high_freq_factor": 4.0}, "attention_bias": True},
    ),
    "qwen2": (transformers.Qwen2Config, {"num_key_value_heads": 4}),
    "qwen3": (transformers.Qwen3Config, {"head_dim": 32, "num_key_value_heads": 1, "tie_word_embeddings": True}),
}
SLOWDOWNS = {"short_factor": [1, 1.1, 1.3, 1.5, 2, 3], "long_factor": [1, 2, 4, 7, 11, 16]}
GEMMA_ROPE = {"full_attention": {"rope_type": "linear", "factor": 4.0, "rope_theta": 900.0}}
GEMMA_ROPE["sliding_attention"] = {"rope_type": "default", "rope_theta": 40.0}
# Their windows and original contexts are short enough for a test to pass them.
LATER_FAMILIES = {
    "gemma3": (
        transformers.Gemma3TextConfig,
        {"head_dim": 32, "query_pre_attn_scalar": 20, "sliding_window": 12, "rope_parameters": GEMMA_ROPE}
        | {"layer_types": ["sliding_attention", "full_attention"], "tie_word_embeddings": False},
    ),
    "mistral": (transformers.MistralConfig, {"sliding_window": 12}),
    "phi3": (transformers.Phi3Config, {"sliding_window": 12, "pad_token_id": 0}),
    "phi4-mini": (
        transformers.Phi3Config,
        {"rope_parameters": {"rope_type": "longrope", "rope_theta": 100.0, "partial_rotary_factor": 0.75, **SLOWDOWNS}}
        | {"original_max_position_embeddings": 48, "pad_token_id": 0, "tie_word_embeddings": True},
    ),
    "smollm3": (transformers.SmolLM3Config, {"no_rope_layer_interval": 2, "pad_token_id": 0}),
    "granite": (
        transformers.GraniteConfig,
        {"embedding_multiplier": 3.0, "residual_multiplier": 0.6, "attention_multiplier": 0.15, "logits_scaling": 0.8},
    ),
    "qwen2-yarn": (
        transformers.Qwen2Config,
        {
            "rope_parameters": {
                "rope_type": "yarn",
                "rope_theta": 300.0,
                "factor": 4.0,
                "original_max_position_embeddings": 64,
            }
        }
        | {"use_sliding_window": True, "sliding_window": 12, "max_window_layers": 1},
    ),
}
SIZES = {"vocab_size": 384, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256, "eos_token_id": 0}


def made_up_text(words=6000, seed=0):
    pick = random.Random(seed)
    return " ".join("".join(pick.choices("aeiounstrlm", k=pick.randint(1, 6))) for _ in range(words))


def save_decoder(family, folder, **changes):
    """Gains and biases are random too, and the weights large enough that attention matters."""
    make_config, settings = (FAMILIES | LATER_FAMILIES)[family]
    torch.manual_seed(0)
    config = make_config(**SIZES | settings | changes, initializer_range=0.12, bos_token_id=None)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.data.normal_(0 if name.endswith("bias") or family == "gemma3" else 1, 0.2)
    model.save_pretrained(folder)

    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([made_up_text()], config.vocab_size, special_tokens=["<|end|>"], show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def load(checkpoint):
    return transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32).eval()


def encode(checkpoint, text):
    return tokenizers.Tokenizer.from_file(str(checkpoint / "tokenizer.json")).encode(text).ids


@torch.no_grad()
def log_probabilities(model, tokens):
    return model(torch.tensor([tokens])).logits[0].log_softmax(-1).numpy()


def perplexity(model, tokens, length, excerpts):
    """Over the second half of each excerpt, as llama.cpp has it."""
    losses = []
    for excerpt in np.reshape(tokens[: length * excerpts], (excerpts, length)).tolist():
        predicted = log_probabilities(model, excerpt)
        losses += [-predicted[at - 1, excerpt[at]] for at in range(length // 2 + 1, length)]
    return float(np.exp(np.mean(losses)))


def regrets(model, prompt, generated):
    """How much less likely, in nats, each generated token is than the float model's own choice there."""
    predicted = log_probabilities(model, [*prompt, *generated])[len(prompt) - 1 : -1]
    return predicted.max(-1) - predicted[np.arange(len(generated)), generated]
