"""Starts servers, and makes a small chat model for them."""

import contextlib
import http.client
import json
import subprocess
import tempfile
from dataclasses import dataclass
from urllib.parse import urlsplit

import openai
import tokenizers
import transformers

import decoders
from chats import REAL_TEMPLATES
from conftest import PROGRAM

CONTROLS = ["<|im_end|>", "<|im_start|>", "[TOOL_CALLS]", "<|tool_call|>", "<|/tool_call|>"]
CONTEXT = 2048


def template(name):
    return (REAL_TEMPLATES / f"{name}.jinja").read_text("utf-8")


def save_chat_model(folder):
    """Random weights, with Qwen2.5's template."""
    decoders.save_decoder("llama", folder, max_position_embeddings=CONTEXT, tie_word_embeddings=False)
    words = tokenizers.ByteLevelBPETokenizer()
    lesson = decoders.made_up_text() + ' {"a": ["b", "c"], "d": {"e": 12.5}}' * 300
    words.train_from_iterator([lesson], decoders.SIZES["vocab_size"] - 2, special_tokens=CONTROLS, show_progress=False)
    words.add_tokens(["<tool_call>", "</tool_call>"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words._tokenizer, bos_token=CONTROLS[1], eos_token=CONTROLS[0]
    )
    tokenizer.chat_template = template("qwen2_5")
    tokenizer.save_pretrained(folder)
    return folder


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: object

    def client(self, key="none"):
        return openai.OpenAI(
            base_url=self.url, api_key=key, max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
        )

    @property
    def address(self):
        return "127.0.0.1", urlsplit(self.url).port

    def ask(self, path, body=None, method=None, **headers):
        """The status, the JSON and the headers of the response."""
        sent = {"Content-Type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
        with contextlib.closing(http.client.HTTPConnection(*self.address, timeout=120)) as connection:
            connection.request(
                method or ("GET" if body is None else "POST"),
                path,
                json.dumps(body) if isinstance(body, dict) else body,
                sent,
            )
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "null"), response.headers

    def logged(self):
        self.log.seek(0)
        return self.log.read()


@contextlib.contextmanager
def serve(*arguments, program=(PROGRAM,)):
    command = [*program, "serve", *arguments, "--port", 0, "--json"]
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line.startswith('{"url"'), line + process.stdout.read()
            yield Server(json.loads(line)["url"], process, log)
            assert process.poll() is None
        finally:
            process.terminate()
