import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from hexport import _native
from hexport._errors import UsageError
from hexport._images import Memory, PathName, Photo, c_string, raw_image
from hexport._loading import BACKENDS, Backend, Loaded, LoadOptions, natural, refuse_unknown

Prompt: TypeAlias = str | list[dict[str, Any]]
"""A message of the user's; or messages with any roles, as Transformers takes them."""
Stop: TypeAlias = Literal["stop_token", "max_tokens", "context_full", "cancelled", "stop_text"]
_STOPS: list[Stop] = ["stop_token", "max_tokens", "context_full", "cancelled", "stop_text"]  # HexportStop


class ChatOptions(TypedDict, total=False):
    """Each is a flag of `hexport generate`, but a model that asks for no sampling gets its likeliest tokens."""

    system: str | None
    chat_template: PathName | None
    raw: bool
    no_thinking: bool
    temperature: float
    top_k: int
    top_p: float
    seed: int
    max_tiles: int
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float
    stop: str | Sequence[str]
    schema: Mapping[str, Any] | None
    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: str | None
    logprobs: int | None
    drop_turns: bool


class GenerateOptions(ChatOptions, LoadOptions, total=False):
    pass


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class TokenScore:
    token: int
    piece: bytes
    """It may be part of a character."""
    logprob: float
    top: "tuple[TokenScore, ...]" = ()
    """The likeliest tokens in its place."""


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: list[int]
    """With the stop token, if one ended it."""
    stop: Stop
    prompt_tokens: int
    """How many came before it, with the earlier turns."""
    cached_tokens: int
    """How many of those did not have to be read again."""
    encode_ms: float
    """For the images."""
    prefill_ms: float
    """From there to the first token."""
    decode_ms: float
    """From there to the last, without the reader's time."""
    tool_calls: list[ToolCall]
    """They stand in the text too, in the model's own notation."""
    logprobs: list[TokenScore]
    """One for each token, if they were asked for."""
    dropped_turns: int


def _utf8(text: object) -> bytes:
    """A lone surrogate is left for the library to point out."""
    if not isinstance(text, str):
        raise TypeError(f"a text is a str: not {type(text).__name__}")
    return c_string(text.encode(errors="surrogatepass"))


def _json(value: object) -> bytes:
    return json.dumps(value, allow_nan=False).encode()


def _as_c_takes(options: ChatOptions) -> dict[str, object]:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name, neutral in (
        ("top_p", "for the likeliest token, set the temperature to 0"),
        ("repetition_penalty", "1 is none"),
    ):
        if given.get(name) == 0:  # Which is C's way to say 1.
            raise UsageError(f"{name} must be above 0; {neutral}")
    stop = given.pop("stop", ())
    taken: dict[str, object] = {"stop": [_utf8(text) for text in ([stop] if isinstance(stop, str) else stop)]}
    for name, value in given.items():
        if name in ("system", "tool_choice"):
            taken[name] = _utf8(value)
        elif name in ("schema", "tools"):
            taken[name] = _json(value)
        elif name in ("raw", "no_thinking", "drop_turns"):
            taken[name] = int(bool(value))
        elif name in ("top_k", "seed", "max_tiles"):
            taken[name] = natural(name, value)
        elif name == "logprobs":
            taken |= {"logprobs": 1, "top_logprobs": natural(name, value)}
        else:
            taken[name] = c_string(value) if name == "chat_template" else float(value)
    return taken


def _by_token(scores: list[tuple[int, bytes, float]], tokens: int) -> list[TokenScore]:
    each = max(len(scores) // tokens, 1)
    return [
        TokenScore(*scores[at], tuple(TokenScore(*other) for other in scores[at + 1 : at + each]))
        for at in range(0, len(scores), each)
    ]


class Chat(Loaded[_native.Chat]):
    """A language model, loaded where it was compiled for, with one conversation.

    A reply is written as it is read. Any other call ends it where it stands, and that much stays in the conversation.
    """

    target: str
    backend: Backend
    emulated: bool
    """Whether Qualcomm's emulator stands in for the NPU."""
    context: int
    """The most tokens that a conversation can have."""
    takes_images: bool
    lora_rank: int
    """The most that an adapter can have."""

    def __init__(self, bundle: PathName | Memory, **options: Unpack[LoadOptions]) -> None:
        super().__init__(_native.Chat, bundle, "", options)
        with self._handle() as chat:
            self.target, backend, self.emulated, self.context, self.takes_images, self.lora_rank = chat.describe()
        self.backend = BACKENDS[backend]
        self._latest: object = None  # Stands for the latest reply, so that an older one's iterator can tell.

    def start(self, **options: Unpack[ChatOptions]) -> None:
        """Forgets what has been said, and goes on with these options. The adapter in use stays."""
        refuse_unknown("start", options, ChatOptions.__optional_keys__)
        taken = _as_c_takes(options)
        with self._handle() as chat:
            chat.start(taken)

    def generate(
        self, prompt: Prompt, *, image: "Photo | Sequence[Photo]" = (), max_tokens: int | None = None
    ) -> Iterator[str]:
        """Reads a message at once, so that it raises here. Gives the reply's pieces, in whole characters."""
        limit = 0 if max_tokens is None else natural("max_tokens", max_tokens, least=1)
        is_conversation = isinstance(prompt, list) and all(isinstance(message, dict) for message in prompt)
        text, messages = (b"", _json(prompt)) if is_conversation else (_utf8(prompt), b"")
        photos = [raw_image(photo) for photo in (image if isinstance(image, list | tuple) else [image])]
        with self._handle() as chat:
            self._latest = None
            first = chat.first_piece(text, messages, photos, limit)
            reply = self._latest = object()
        return self._pieces(reply, first)

    def _pieces(self, reply: object, piece: str | None) -> Iterator[str]:
        while piece is not None:
            yield piece
            with self._lock:
                piece = self._native.next_piece() if self._native is not None and self._latest is reply else None

    def finish(self) -> Reply:
        """The latest reply, which ends here if it has not yet."""
        with self._handle() as chat:
            if self._latest is None:
                raise UsageError("there is no reply to finish")
            text, tokens, stop, prompt, cached, encode_ms, prefill_ms, decode_ms, calls, scores, dropped = chat.finish()
        tool_calls = [ToolCall(name, json.loads(arguments)) for name, arguments in calls]
        times = encode_ms, prefill_ms, decode_ms
        return Reply(
            text, tokens, _STOPS[stop], prompt, cached, *times, tool_calls, _by_token(scores, len(tokens)), dropped
        )

    def attach_lora(self, name: str, folder: PathName) -> None:
        """Reads the LoRA adapter in a folder that PEFT wrote, and keeps it under a name of your choice."""
        with self._handle() as chat:
            warning = chat.attach_lora(_utf8(name), c_string(folder))
        if warning:
            logging.getLogger("hexport").warning("%s", warning)

    def use_lora(self, name: str | None, scale: float = 1) -> None:
        """From now on adds an attached adapter's update, `scale` times; with None, none."""
        with self._handle() as chat:
            chat.use_lora(None if name is None else _utf8(name), float(scale))


def generate(
    bundle: PathName | Memory,
    prompt: Prompt,
    *,
    image: "Photo | Sequence[Photo]" = (),
    max_tokens: int | None = None,
    lora: PathName | None = None,
    lora_scale: float = 1,
    **options: Unpack[GenerateOptions],
) -> Iterator[str]:
    """Loads a language model for one reply, and gives its pieces. The options are those of `Chat` and its `start`."""
    refuse_unknown("generate", options, GenerateOptions.__optional_keys__)
    loading: dict[str, Any] = dict(options)
    manner = {name: loading.pop(name) for name in ChatOptions.__optional_keys__ & options.keys()}
    chat = Chat(bundle, **loading)
    chat.start(**manner)
    if lora is not None:
        chat.attach_lora("lora", lora)
        chat.use_lora("lora", lora_scale)
    return chat.generate(prompt, image=image, max_tokens=max_tokens)
