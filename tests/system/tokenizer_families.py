"""Tokenizers with each family's steps, trained on seeded Unicode, and tiny models that carry them."""

import json
import random

import torch
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SENTENCEPIECE = ["phi", "mistral", "gemma"]
CONTROLS = {
    "llama3": ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
    "qwen": ["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
}
FRAGMENTS = [
    *[
        " ",
        "  ",
        "\n",
        "\n\n",
        "\t",
        "'s",
        "'LL",
        "'\u017f",
        "'Re",
        "the",
        " and",
        "e",
        "A",
        "1",
        "2024",
        "12345",
        "...",
    ],
    *["<think>", "</think>", "<think", "<|im_end|>", "<|im_", "<|eot_id|>", "caf\u00e9!", "cafe\u0301!"],
    *["\u180e", "\u0085", "\u00a0", "\u2028", "\u3000", "\u001c", "\u200d", "\uac00", "\U00011935\U00011930"],
]
# Latin, marks, Cyrillic, Arabic, Indic, Hangul's letters, punctuation and numerals, kana, ideographs, emoji, and all.
BLOCKS = [
    *[(0, 0x100), (0x300, 0x370), (0x400, 0x460), (0x600, 0x700), (0x900, 0xE00), (0x1100, 0x1200), (0x2000, 0x2190)],
    *[(0x3040, 0x3100), (0x4E00, 0x4F00), (0x1F300, 0x1F650), (0, 0xD800), (0xE000, 0x20000), (0x20000, 0x110000)],
]


def unicode_text(seed, parts):
    """No carriage returns, which a prompt's file does not keep."""
    rng = random.Random(seed)

    def part():
        if rng.random() < 0.5:
            return rng.choice(FRAGMENTS)
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randrange(*block)) for _ in range(rng.randint(1, 4)))

    return "".join(part() for _ in range(parts)).replace("\r", "")


def train(family):
    """llama3 has merges as pairs, whole words that no merge makes, and a BOS; qwen has NFC, and merges as strings."""
    llama = family == "llama3"
    tokenizer = Tokenizer(models.BPE(ignore_merges=llama))
    words = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", r"\p{N}{1,3}" if llama else r"\p{N}")), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    if not llama:
        tokenizer.normalizer = normalizers.NFC()
    trainer = trainers.BpeTrainer(
        vocab_size=1500, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([unicode_text(0, 30_000)], trainer)
    tokenizer.add_special_tokens(CONTROLS[family])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "</think>")] + ["caf\u00e9!"])
    if llama:
        bos = CONTROLS[family][0]
        template = processors.TemplateProcessing(f"{bos} $A", special_tokens=[(bos, tokenizer.token_to_id(bos))])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])

    file = json.loads(tokenizer.to_str())
    merges = file["model"]["merges"]
    file["model"]["merges"] = merges[: len(merges) // 2] if llama else [" ".join(pair) for pair in merges]
    return json.dumps(file)


def train_sentencepiece(family):
    """Phi marks spaces in its normalizer and Mistral in its pre-tokenizer; Gemma puts no mark first."""
    mark = "\u2581"
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    fallbacks = [f"<0x{byte:02X}>" for byte in range(256) if (family, byte) != ("gemma", 0xF0)]
    trainer = trainers.BpeTrainer(
        vocab_size=1200, limit_alphabet=300, special_tokens=["<unk>", *fallbacks], show_progress=False
    )
    # As in real vocabularies, no ordinary token spells a control: Transformers would read it as one in the next turn.
    tokenizer.train_from_iterator([unicode_text(0, 10_000).replace("<|im_", "")], trainer)
    tokenizer = Tokenizer.from_str(
        json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": [], "pre_tokenizer": None})
    )

    steps = [decoders.Replace(mark, " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps if family == "gemma" else [*steps, decoders.Strip(" ", 1)])
    if family == "phi":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend(mark), normalizers.Replace(" ", mark)])
    elif family == "mistral":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        tokenizer.normalizer = normalizers.Replace(" ", mark)
        tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("\n\n", mark * 2)])
    tokenizer.add_special_tokens(
        [AddedToken(text, rstrip=family == "phi", normalized=False) for text in CONTROLS["qwen"]]
    )
    return tokenizer.to_str()


def tokenizer_text(family):
    if family in SENTENCEPIECE:
        return train_sentencepiece(family)
    if family != "smollm2":
        return train(family)
    with open(hf_hub_download(SMOLLM2, "tokenizer.json"), encoding="utf-8") as file:
        return file.read()


def save_tiny_model(folder, tokenizer, chat_template=None, **special_tokens):
    """A random Llama with no stop token, for the text of a tokenizer.json."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=Tokenizer.from_str(tokenizer).get_vocab_size(),
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        tie_word_embeddings=False,
        eos_token_id=None,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    (folder / "tokenizer.json").write_text(tokenizer, encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": chat_template, **special_tokens}))
    return folder
