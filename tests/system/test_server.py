"""The server, through OpenAI's client and LangChain's, with Transformers and `generate` as the references."""

import base64
import concurrent.futures
import io
import json

import numpy as np
import openai
import pytest
import torch
import transformers

import adapters
import decoders
import schemas
import serving
import task_models
import vlms
from conftest import PROGRAM, ROOT

F32 = ("--target", "cpu", "--precision", "f32")
HELLO = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "tam sol"}]
ASK = {"model": "chat", "messages": HELLO, "temperature": 0, "max_tokens": 24}
PLACE = schemas.record(town={"enum": ["Bern", "Zürich"]}, days={"type": "integer", "minimum": 1, "maximum": 7})
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Forecasts.", "parameters": PLACE}},
    {"type": "function", "function": {"name": "now"}},
]
PROGRAMS = {"host": [PROGRAM], "aarch64": ["qemu-aarch64", "-cpu", "cortex-a76", ROOT / "build/aarch64/hexport-runner"]}


@pytest.fixture(scope="module")
def others(hexport, tmp_path_factory):
    """The bundles words.hxp, boxes.hxp and sight.hxp, beside their checkpoints."""
    folder = tmp_path_factory.mktemp("others")
    task_models.save_encoder("bert", folder / "words", {"pooling_mode_mean_tokens": True}, normalizes=True)
    task_models.save_vision("detr", folder / "boxes")
    vlms.save_vlm(folder / "sight")
    for name in ("words", "boxes", "sight"):
        hexport("compile", folder / name, *F32, "-o", folder / f"{name}.hxp")
    return folder


@pytest.fixture(scope="module", params=["host", pytest.param("aarch64", marks=pytest.mark.long)])
def server(request, chatter, others):
    arguments = chatter.bundle, *sorted(others.glob("*.hxp")), "--lora", f"chat:tuned={chatter.adapter}"
    with serving.serve(*arguments, program=PROGRAMS[request.param]) as started:
        yield started


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture(scope="module")
def tokenizer(chatter):
    return transformers.AutoTokenizer.from_pretrained(chatter.checkpoint)


def greedy(model, prompt, count, **options):
    found = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False, **options)
    return found[0, len(prompt) :].tolist()


def prompt_of(tokenizer, messages=HELLO, **options):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False, **options)


def said(client, **changes):
    return client.chat.completions.create(**ASK | changes).choices[0].message.content


def data_url(path):
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


def test_models_and_health(server, client):
    assert [model.id for model in client.models.list()] == ["chat", "boxes", "sight", "words", "chat:tuned"]
    assert client.models.retrieve("chat:tuned").parent == "chat"
    assert server.ask("/health")[:2] == (200, {"status": "ok"})
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        said(client, model="gpt-4")


def test_a_chat_gives_the_reply_of_transformers(client, chatter, tokenizer):
    prompt, model = prompt_of(tokenizer), decoders.load(chatter.checkpoint)
    expected = greedy(model, prompt, 24)
    answer = client.chat.completions.create(**ASK, logprobs=True, top_logprobs=3)
    (choice,) = answer.choices
    assert (choice.message.content, choice.finish_reason) == (
        tokenizer.decode(expected, skip_special_tokens=True),
        "length",
    )
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (len(prompt), 24)
    rows = decoders.log_probabilities(model, prompt + expected)[len(prompt) - 1 : -1]
    rows = [row for row, token in zip(rows, expected, strict=True) if token >= len(serving.CONTROLS)]
    for entry, row in zip(choice.logprobs.content, rows, strict=True):
        np.testing.assert_allclose([top.logprob for top in entry.top_logprobs], np.sort(row)[:-4:-1], atol=1e-3)
    assert (
        b"".join(bytes(entry.bytes) for entry in choice.logprobs.content).decode(errors="replace")
        == choice.message.content
    )


def test_an_adapter_is_chosen_by_name(client, chatter, tokenizer):
    plain = said(client)
    expected = greedy(adapters.load(chatter.checkpoint, chatter.adapter), prompt_of(tokenizer), 24)
    assert said(client, model="chat:tuned") == tokenizer.decode(expected, skip_special_tokens=True) != plain
    assert said(client) == plain


def test_a_stream_adds_up_to_the_whole_reply(client):
    asked = ASK | {"temperature": 1, "seed": 5, "n": 2, "logprobs": True}
    whole = client.chat.completions.create(**asked)
    chunks = list(client.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True}))
    assert whole.choices[0].message.content != whole.choices[1].message.content
    for choice in whole.choices:
        parts = [part for chunk in chunks for part in chunk.choices if part.index == choice.index]
        assert "".join(part.delta.content or "" for part in parts) == choice.message.content
        assert [entry for part in parts for entry in part.logprobs.content] == choice.logprobs.content
        assert (parts[0].delta.role, parts[-1].finish_reason) == ("assistant", choice.finish_reason)
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens
    assert said(client, temperature=1) != said(client, temperature=1)


def test_a_reply_ends_before_its_stop_text(client):
    whole = said(client)
    for stop in {whole[at : at + 4] for at in range(5, len(whole) - 4, 5)}:
        chunks = list(client.chat.completions.create(**ASK, stop=["never said", stop], stream=True))
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole[: whole.index(stop)]
        assert chunks[-1].choices[0].finish_reason == "stop"
    assert said(client, stop=whole[-3:] + "never said") == whole


def test_completions(client, chatter, tokenizer):
    model, texts = decoders.load(chatter.checkpoint), ["tam sol", "a ri"]
    expected = [tokenizer.decode(greedy(model, tokenizer.encode(text), 16), skip_special_tokens=True) for text in texts]
    ask = {"model": "chat", "temperature": 0}
    assert [choice.text for choice in client.completions.create(**ask, prompt=texts).choices] == expected
    assert (
        client.completions.create(**ask, prompt=tokenizer.encode(texts[0]), echo=True).choices[0].text
        == texts[0] + expected[0]
    )
    chunks = list(client.completions.create(**ask, prompt=texts[1], stream=True, logprobs=2))
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected[1]
    assert chunks[0].choices[0].logprobs.token_logprobs[0] == max(
        chunks[0].choices[0].logprobs.top_logprobs[0].values()
    )


def test_embeddings(hexport, client, others, tmp_path):
    texts = ["the cat sat", "Zürich"]
    results = hexport(
        "run", others / "words.hxp", "--text", texts[0], "--text", texts[1], "-o", tmp_path, "--json"
    ).json["results"]
    expected = [np.load(result["outputs"]["embedding"]).ravel() for result in results]
    for options in ({}, {"encoding_format": "float"}):
        answer = client.embeddings.create(model="words", input=texts, **options)
        np.testing.assert_allclose([item.embedding for item in answer.data], expected, atol=1e-7)
    assert answer.usage.prompt_tokens == sum(
        map(len, transformers.AutoTokenizer.from_pretrained(others / "words")(texts).input_ids)
    )
    for wrong, cause in (
        ({"input": "a " * 9000}, "maximum context length"),
        ({"input": [1, 2]}, "token ids"),
        ({"dimensions": 3}, "dimensions"),
    ):
        with pytest.raises(openai.BadRequestError, match=cause):
            client.embeddings.create(**{"model": "words", "input": "a"} | wrong)


def test_a_photo_gives_a_vision_bundles_results(hexport, server, others, photos, tmp_path):
    photo = photos / "photo0.png"
    (expected,) = hexport("run", others / "boxes.hxp", photo, "--threshold", 0.1, "-o", tmp_path, "--json").json[
        "results"
    ]
    assert (
        server.ask("/v1/predictions", {"image": data_url(photo), "threshold": 0.1})[1]["detections"]
        == expected["detections"]
        != []
    )
    raw = server.ask("/v1/predictions/boxes", photo.read_bytes(), Content_Type="image/png")[1]
    assert raw["detections"] == [box for box in expected["detections"] if box["score"] > 0.5]
    assert server.ask("/v1/predictions", b"no photo", Content_Type="image/png")[0] == 400


@pytest.mark.parametrize("name", ["segformer", "depth anything"])
def test_masks_and_depths_come_as_files_in_base64(hexport, photos, tmp_path, name):
    task_models.save_vision(name, tmp_path)
    hexport("compile", tmp_path, *F32, "-o", tmp_path / "m.hxp")
    (expected,) = hexport("run", tmp_path / "m.hxp", photos / "photo0.png", "-o", tmp_path, "--json").json["results"]
    with serving.serve(tmp_path / "m.hxp") as own:
        result = own.ask("/v1/predictions", {"image": data_url(photos / "photo0.png")})[1]
    files = {key: io.BytesIO(base64.b64decode(result[key])) for key in ("mask", "depth") if key in result}
    np.testing.assert_array_equal(task_models.ours(files), task_models.ours(expected))


def test_photos_in_a_chat(client, others, photos):
    def about(url):
        return [
            {
                "role": "user",
                "content": [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What?"}],
            }
        ]

    reference = vlms.Reference(others / "sight")
    for photo in sorted(photos.iterdir())[:2]:
        expected = reference.processor.decode(
            reference.greedy(reference.prepare([photo], ["What?"]), 8), skip_special_tokens=True
        )
        first, again = (
            client.chat.completions.create(
                **ASK | {"model": "sight", "messages": about(data_url(photo)), "max_tokens": 8}
            )
            for _ in range(2)
        )
        assert first.choices[0].message.content == again.choices[0].message.content == expected
        assert again.usage.prompt_tokens_details.cached_tokens == again.usage.prompt_tokens - 1
    for url in (photo.as_uri(), str(photo), str(client.base_url)):
        with pytest.raises(openai.BadRequestError, match="fetches nothing"):
            said(client, model="sight", messages=about(url))
    with pytest.raises(openai.BadRequestError, match="takes no photos"):
        said(client, messages=about(data_url(photo)))


def calls_in(message):
    return [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []]


def test_tools_there_and_back(client, tokenizer):
    """The model is random, so a bias has it start a call."""
    nudge = {"logit_bias": {tokenizer.convert_tokens_to_ids("<tool_call>"): 100}, "parallel_tool_calls": False}
    asked = ASK | nudge | {"tools": TOOLS, "max_tokens": 300}
    answer = client.chat.completions.create(**asked)
    (choice,) = answer.choices
    assert answer.usage.prompt_tokens == len(prompt_of(tokenizer, tools=TOOLS))
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    ((name, arguments),) = calls_in(choice.message)
    schemas.validate(arguments, {"weather": PLACE, "now": {"const": {}}}[name])
    with client.chat.completions.stream(**asked) as stream:
        assert calls_in(stream.get_final_completion().choices[0].message) == [(name, arguments)]

    result = {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "rain"}
    later = client.chat.completions.create(**ASK | {"messages": [*HELLO, choice.message, result], "tools": TOOLS})
    made = {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}
    assert later.usage.prompt_tokens == len(prompt_of(tokenizer, [*HELLO, made, result], tools=TOOLS))
    assert later.choices[0].message.tool_calls is None
    assert client.chat.completions.create(**asked, tool_choice="none").choices[0].message.tool_calls is None


def test_a_long_integer_in_a_call_keeps_its_digits(client, tokenizer):
    tools = [{"type": "function", "function": {"name": "f", "parameters": schemas.record(n={"type": "integer"})}}]
    asked = ASK | {"tools": tools, "max_tokens": 300, "logit_bias": {tokenizer.convert_tokens_to_ids("7"): 100}}
    message = (
        client.chat.completions.create(**asked, tool_choice="required", parallel_tool_calls=False).choices[0].message
    )
    assert calls_in(message) == [("f", {"n": int("7" * 60)})]
    assert said(client, messages=[*HELLO, message, {"role": "tool", "content": "done"}], tools=tools)


def test_a_tool_can_be_required(client):
    asked = ASK | {"tools": TOOLS, "max_tokens": 600, "temperature": 1, "seed": 1, "n": 4}
    for choice in client.chat.completions.create(
        **asked, tool_choice={"type": "function", "function": {"name": "weather"}}
    ).choices:
        ((name, arguments),) = calls_in(choice.message)
        assert name == "weather"
        schemas.validate(arguments, PLACE)
    assert all(
        calls_in(choice.message) for choice in client.chat.completions.create(**asked, tool_choice="required").choices
    )


@pytest.mark.parametrize("schema", schemas.SCHEMAS, ids=range(len(schemas.SCHEMAS)))
def test_sampled_replies_are_valid_under_their_schema(client, schema):
    asked = ASK | {"temperature": 1.5, "seed": 0, "n": 10, "max_tokens": 250, "extra_body": {"top_k": 0}}
    replies = [
        choice.message.content
        for choice in client.chat.completions.create(**asked, response_format=schemas.as_format(schema)).choices
    ]
    for reply in replies:
        schemas.validate(json.loads(reply), schema)
    assert len(set(replies)) > 1


def test_the_client_parses_into_a_class(client):
    answer = client.chat.completions.parse(**ASK | {"max_tokens": 200}, response_format=schemas.Cat)
    assert answer.choices[0].message.parsed.kind == "cat"
    hurried = client.chat.completions.create(
        **ASK, response_format=schemas.as_format(schemas.record(a=schemas.text(minLength=9)))
    )
    assert len(json.loads(hurried.choices[0].message.content)["a"]) >= 9
    assert hurried.choices[0].finish_reason == "length"


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (schemas.record(a={"type": "integer", "multipleOf": 3}), "properties/a: the keyword 'multipleOf'"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"not": {}}, "'not'"),
        (schemas.text(pattern="(?=a)"), "lookaround"),
        (schemas.text(pattern="a", maxLength=3), "beside another limit"),
        (schemas.text(format="regex"), "format 'regex'"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf"),
        ({"allOf": [schemas.record(a={}), {"properties": {"b": {}}}]}, "two different"),
        ({"enum": ["a", "bb"], "minLength": 2}, "beside other limits"),
        ({"$defs": {"x": {}}, "items": {"$id": "urn:a", "$defs": {"x": False}, "$ref": "#/$defs/x"}}, "'$id'"),
        ({"const": 10**22 + 1}, "64 bits"),
        ({"$ref": "other.json"}, "point into this schema"),
        (schemas.record(again={"$ref": "#"}), "no value"),
        ({"type": "integer", "minimum": 0.2, "maximum": 0.8}, "no value"),
    ],
)
def test_what_is_not_enforced_is_refused(client, schema, cause):
    with pytest.raises(openai.BadRequestError) as refused:
        said(client, response_format=schemas.as_format(schema))
    assert cause in refused.value.body["message"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"temperature": -1}, "temperature"),
        ({"max_tokens": "many"}, "'max_tokens' must be a number"),
        ({"messages": []}, "no message"),
        ({"messages": [{"role": "king", "content": ""}]}, "messages[0].role"),
        ({"extra_body": {"guided_regex": "a"}}, "'guided_regex' is not supported"),
        ({"logit_bias": {"9999": 1}}, "no token 9999"),
        ({"tool_choice": "required"}, "no such tool"),
        ({"model": "words"}, "no language model"),
    ],
)
def test_bad_requests(client, changes, cause):
    with pytest.raises(openai.BadRequestError) as refused:
        said(client, **changes)
    assert cause in refused.value.body["message"]


def test_a_prompt_that_is_too_long(client):
    before, turn = said(client), [{"role": "user", "content": "x" * 300}, {"role": "assistant", "content": "y" * 300}]
    long_chat = [HELLO[0], *turn * 5, HELLO[1]]
    for messages in (long_chat, [{"role": "user", "content": "z" * 5_000_000}]):
        for stream in (False, True):
            with pytest.raises(openai.BadRequestError) as refused:
                client.chat.completions.create(**ASK | {"messages": messages}, stream=stream)
            assert refused.value.code == "context_length_exceeded"
    assert said(client) == before
    assert said(client, messages=long_chat, extra_body={"truncation": "auto"}) == said(
        client, messages=[HELLO[0], *turn * 3, HELLO[1]]
    )


def test_the_cache_serves_its_own_client_alone(client):
    def cached(text, user, *later):
        answer = client.chat.completions.create(
            **ASK | {"messages": [{"role": "user", "content": text}, *later]}, user=user
        )
        return answer.usage.prompt_tokens_details.cached_tokens, answer.usage.prompt_tokens

    secret = "x" * 100 + "my PIN is 1234"
    _, length = cached(secret, "ann")
    assert cached(secret, "ann", {"role": "assistant", "content": "So?"}, HELLO[1])[0] >= length
    assert cached(secret, "bob")[0] == 0
    guesses = {
        (cached(secret, "bob"), cached(secret[:-4] + guess, "bob"))[1][0] for guess in ("9", "19", "129", "1239")
    }
    assert len(guesses) == 1


def test_clients_at_once_get_what_they_get_alone(client):
    def ask(seed):
        return said(client, messages=[{"role": "user", "content": "tam " * (30 + seed % 3)}], seed=seed, temperature=1)

    alone = [ask(seed) for seed in range(16)]
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(16))) == alone


def test_langchain(server, client):
    from langchain_openai import ChatOpenAI, OpenAIEmbeddings

    connection = {"base_url": server.url, "api_key": "none", "http_client": openai.DefaultHttpxClient(trust_env=False)}
    model, talk = (
        ChatOpenAI(model="chat", temperature=0, max_tokens=24, **connection),
        [(one["role"], one["content"]) for one in HELLO],
    )
    assert model.invoke(talk).content == "".join(chunk.content for chunk in model.stream(talk)) == said(client)
    model.max_tokens = 300
    for method in ("json_schema", "function_calling"):
        assert 1 <= model.with_structured_output(schemas.Cat, method=method).invoke(talk).lives <= 9
    vector = OpenAIEmbeddings(model="words", check_embedding_ctx_length=False, **connection).embed_query("a cat")
    assert vector == client.embeddings.create(model="words", input="a cat").data[0].embedding


def test_the_boards_runner_gives_the_same_reply(chatter):
    asked, replies = {"temperature": 1, "seed": 3, "response_format": schemas.as_format(PLACE), "max_tokens": 99}, []
    for program in PROGRAMS.values():
        with serving.serve(chatter.bundle, program=program) as own:
            replies.append(said(own.client(), **asked))
    assert replies[0] == replies[1]


def test_a_template_takes_variables(chatter, tokenizer, tmp_path):
    (tmp_path / "own.jinja").write_text(template := "{{ messages[-1].content }}{{ mood * 3 if thinking }}")
    variables = {"thinking": True, "mood": "xy"}
    with serving.serve(chatter.bundle, "--chat-template", tmp_path / "own.jinja") as own:
        answer = own.client().chat.completions.create(**ASK, extra_body={"chat_template_kwargs": variables})
    assert answer.usage.prompt_tokens == len(prompt_of(tokenizer, chat_template=template, **variables))


@pytest.mark.long
def test_an_npu_bundle_on_the_emulator(hexport, sdk, chatter, tokenizer, tmp_path):
    (tmp_path / "text.txt").write_text(decoders.made_up_text(3000))
    flags = (
        "--target",
        "iq-9075",
        "--context",
        1280,
        "--contexts",
        1280,
        "--variants",
        "1,128",
        "--calibrate",
        tmp_path / "text.txt",
    )
    hexport("compile", chatter.checkpoint, *flags, "-o", tmp_path / "chat.hxp")
    expected = hexport(
        "generate",
        tmp_path / "chat.hxp",
        "--system",
        "Be brief.",
        "--prompt",
        "tam sol",
        "--temperature",
        0,
        "--max-tokens",
        24,
        "--json",
    ).json
    with serving.serve(tmp_path / "chat.hxp") as own:
        client = own.client()
        assert expected["emulated"]
        with client.chat.completions.create(**ASK | {"max_tokens": 999, "n": 99}, stream=True) as abandoned:
            next(abandoned)
        assert said(client) == said(client) == expected["text"]
        test_a_stream_adds_up_to_the_whole_reply(client)
        test_tools_there_and_back(client, tokenizer)
        test_the_client_parses_into_a_class(client)
        test_the_cache_serves_its_own_client_alone(client)
        with pytest.raises(openai.BadRequestError, match="maximum context length"):
            said(client, messages=[{"role": "user", "content": "x" * 2000}])
        assert said(client) == expected["text"]
