import base64
import io
import json
import math
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter

import pyarrow as pa
import pytest
from PIL import Image
from transformers import GenerationConfig

import kddaug_hf
from kddaug_hf import Corpus, KddaugError
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.settings.names import is_server, public_name
from kddaug_hf.teachers import server_client
from kddaug_hf.teachers.server import ServerTeacher
from server_stand_in import HANG_UP, ServerStandIn, completion, failure
from tiny_models import ID

KEY = "sk-very-secret"
QUESTIONS = ["Is it round?", "What color is it?", "How many are there?"]
PAIRS = pa.Table.from_pylist([{"image_id": image, "question": q} for q in QUESTIONS for image in "abcd"])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(server_client, "FIRST_PAUSE", 0.001)
    monkeypatch.delenv("KDDAUG_API_KEY", raising=False)
    stand_in = ServerStandIn()
    yield stand_in
    stand_in.close()


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Four photos that lie on their side, each with an owner and a comment."""
    source = tmp_path_factory.mktemp("source")
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x013B: "private owner"})
    for name, color in zip("abcd", ("red", "green", "blue", "white"), strict=True):
        Image.new("RGB", (64, 32), color).save(source / f"{name}.jpg", exif=exif, comment="private comment")
    (source / "train.csv").write_text("image,question,answer\n" + "".join(f"{n}.jpg,Is it red?,no\n" for n in "abcd"))
    corpus = tmp_path_factory.mktemp("corpus")
    kddaug_hf.import_corpus(source, corpus)
    return corpus


@pytest.fixture
def pictures(imported, tmp_path):
    store = PictureStore(Corpus(imported))
    store.work = tmp_path  # An empty answer cache.
    return store


def ask_one(server, pictures, reply, **columns):
    server.reply = lambda asked: reply
    pair = pa.Table.from_pylist([{"image_id": "a", "question": "Is the car wet?", **columns}])
    return ServerTeacher(server.name, pictures).answer(pair)[0]


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ("Yes, it is.", [{"Yes": 0.6, "No": 0.2, "yes": 0.1, "The": 0.05}, {", it is.": 0.1}], {"yes": 0.7, "no": 0.2}),
        ("Light blue.", [{"Light": 0.5, "Dark": 0.4}, {" blue": 0.8}, {".": 0.5}], {"light blue": 0.4}),
        ("12", [{"1": 0.5, "2": 0.4}, {"2": 0.5}], {"12": 0.25}),
        ("<think>Hm</think>\nNo", [{"<think>Hm": 0.1}, {"</think>": 0.1}, {"\n": 0.9}, {"No": 0.8}], {"no": 0.8}),
        # As vLLM gives them: the reasoning and the end of the turn are among the tokens, and not in the message.
        ("No", [{"[THINK]": 0.9}, {"No": 0.1}, {"[/THINK]": 0.9}, {"No": 0.8}, {"</s>": 0.5}], {"no": 0.8}),
        ("turn", [{"Hm": 0.1}, {"<channel|>": 0.9}, {" ": 0.9}, {"turn": 0.7}, {"<end_of_turn>": 0.5}], {"turn": 0.7}),
    ],
)
def test_probabilities_come_from_the_logprobs_of_the_answer_alone(server, pictures, text, tokens, expected):
    candidates = ask_one(server, pictures, completion(text, tokens))
    assert dict(candidates) == pytest.approx(expected) and candidates[0].answer == next(iter(expected))


def test_a_letter_stands_for_its_choice(server, pictures):
    reply = completion("B", [{"B": 0.7, "A": 0.2}])
    assert dict(ask_one(server, pictures, reply, choices=["dry", "wet"])) == pytest.approx({"wet": 0.7, "dry": 0.2})


def test_tokens_that_are_parts_of_a_character_count(server, pictures):
    status, body = completion("\u662f", [{"\\xe6\\x98": 0.5}, {"\\xaf": 0.8}])
    first, second = body["choices"][0]["logprobs"]["content"]
    first["bytes"] = [0xE6, 0x98]
    second["bytes"] = [0xAF]
    assert ask_one(server, pictures, (status, body)) == [("\u662f", pytest.approx(0.4))]


def test_a_reply_in_parts_is_read_without_its_reasoning(server, pictures):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Yes?"}]}, {"type": "text", "text": "No."}]
    assert ask_one(server, pictures, completion(parts))[0].answer == "no"


@pytest.mark.parametrize("tokens", [None, [{"token_id:7": 0.5}]])
def test_without_logprobs_of_the_reply_the_probability_is_unknown(server, pictures, tokens):
    ((answer, probability),) = ask_one(server, pictures, completion("Yes, there is a dog.", tokens))
    assert answer == "yes" and math.isnan(probability)


@pytest.mark.parametrize(
    "reply",
    [
        completion(""),
        completion(None, refusal="No."),
        completion("Yes", finish_reason="content_filter"),
        completion("I'm sorry, I can't help with that."),
        failure(400, code="content_policy_violation"),
    ],
)
def test_a_refusal_or_an_empty_reply_gives_no_answer_and_is_not_asked_again(server, pictures, reply):
    assert ask_one(server, pictures, reply) == ask_one(server, pictures, reply) == []
    assert len(server.asked) == 1


def test_pictures_go_at_the_same_time_and_each_ones_first_question_alone(server, pictures):
    first_questions, early = threading.Barrier(4, timeout=20), []

    def reply(asked):
        if asked.question == QUESTIONS[0]:
            first_questions.wait()
        elif (asked.picture, QUESTIONS[0]) not in server.answered:
            early.append(asked)
        return completion(str(QUESTIONS.index(asked.question)))

    server.reply = reply
    answers = ServerTeacher(server.name, pictures).answer(pa.concat_tables([PAIRS, PAIRS]))
    assert [given[0].answer for given in answers] == list("000011112222") * 2
    assert len(server.asked) == 12 and not early


@pytest.mark.parametrize("trouble", [failure(429), failure(503), HANG_UP, "slow"])
def test_passing_trouble_is_retried(server, pictures, monkeypatch, trouble):
    def reply(asked):
        if len(server.asked) > 1:
            return completion("Yes")
        if trouble == "slow":
            threading.Event().wait(0.7)
            return HANG_UP
        return trouble

    monkeypatch.setattr(server_client, "TIMEOUT", 0.3)
    server.reply = reply
    assert ServerTeacher(server.name, pictures).answer(PAIRS.slice(0, 1))[0][0].answer == "yes"


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_asks(server, pictures):
    times = []

    def reply(asked):
        times.append(time.monotonic())
        return failure(429, Retry_After="0.2") if len(times) == 1 else completion("Yes")

    server.reply = reply
    ServerTeacher(server.name, pictures).answer(PAIRS.slice(0, 1))
    assert times[1] - times[0] >= 0.19


def test_after_the_server_dies_nothing_is_lost_or_asked_twice(server, pictures):
    lives = threading.Semaphore(5)
    server.reply = lambda asked: completion("Yes") if lives.acquire(blocking=False) else HANG_UP
    with pytest.raises(KddaugError, match=r"cannot be reached.*answers so far are kept"):
        ServerTeacher(server.name, pictures).answer(PAIRS)
    assert len(server.answered) == 5
    server.reply = lambda asked: completion("No")
    answers = ServerTeacher(server.name, pictures).answer(PAIRS)
    assert Counter(given[0].answer for given in answers) == {"yes": 5, "no": 7}
    assert len(server.answered) == len(set(server.answered)) == 12


def test_a_reasoning_model_gets_the_options_that_it_takes_and_room_to_answer(server, pictures):
    def reply(asked):
        if "max_tokens" in asked.body:
            return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        for name in {"temperature", "logprobs"} & asked.body.keys():
            return failure(400, f"'{name}' is not supported.")
        return completion("Yes") if asked.body["max_completion_tokens"] > 999 else completion("", None, "length")

    server.reply = reply
    assert {given[0].answer for given in ServerTeacher(server.name, pictures).answer(PAIRS)} == {"yes"}


@pytest.mark.parametrize("context_length", [4096, 8192])
def test_reasoning_that_the_prompt_opened_is_not_taken_for_the_answer(server, pictures, context_length):
    def reply(asked):
        limit = asked.body.get("max_tokens", 1000)
        if limit >= context_length:
            return failure(400, f"This model's maximum context length is {context_length} tokens.", code=400)
        if limit < 100 or asked.question == QUESTIONS[2]:
            return completion("Got it. The user asks", finish_reason="length")
        return completion("Got it. The user asks about a shape.\n</think>\n\nYes")

    server.reply = reply
    answers = ServerTeacher(server.name, pictures).answer(PAIRS)
    assert [[candidate.answer for candidate in given] for given in answers] == [["yes"]] * 8 + [[]] * 4


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (failure(401, f"{KEY} is wrong"), "Set KDDAUG_API_KEY"),
        (failure(400, f"This model takes no pictures, {KEY}"), "takes no pictures"),
        (failure(404), "no model looker"),
        (failure(429, code="insufficient_quota"), "insufficient_quota"),
        (failure(429, Retry_After="86400"), "status 429"),
        ((200, {"error": "busy"}), "not with a chat completion"),
    ],
)
def test_a_lasting_failure_is_named_without_the_key_and_is_not_cached(server, pictures, monkeypatch, reply, message):
    monkeypatch.setenv("KDDAUG_API_KEY", KEY)
    with pytest.raises(KddaugError, match=message) as caught:
        ask_one(server, pictures, reply)
    assert KEY not in "".join(traceback.format_exception(caught.value)) and len(server.asked) == 1
    assert ask_one(server, pictures, completion("Yes"))


def test_only_upright_pixels_and_our_own_key_are_sent(server, pictures, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: private\nX-Token: private")
    ask_one(server, pictures, completion("Yes"))
    monkeypatch.setenv("KDDAUG_API_KEY", f"{KEY}\n")
    ask_one(server, pictures, completion("Yes"), context="Again.")
    assert [asked.headers.get("authorization") for asked in server.asked] == [None, f"Bearer {KEY}"]
    content = base64.b64decode(server.asked[0].picture.partition(",")[2])
    assert "private" not in str([asked.headers for asked in server.asked]) and b"private" not in content
    assert Image.open(io.BytesIO(content)).size == (32, 64)


def test_neither_a_redirect_nor_the_environment_sends_a_picture_elsewhere(server, pictures, monkeypatch):
    other = ServerStandIn()
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, other.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(KddaugError, match="redirects"):
        ask_one(server, pictures, failure(307, Location=f"{other.url}/chat/completions"))
    other.close()
    assert (len(server.asked), other.asked) == (1, [])


@pytest.mark.parametrize("form", ["{url}", "{url}#", "{url}?key=hidden#m", "http://me:1/hidden@{host}/v1#m"])
def test_a_malformed_name_is_refused_without_repeating_it(server, pictures, form):
    with pytest.raises(KddaugError, match="URL#NAME") as caught:
        ServerTeacher(form.format(url=server.url, host=f"127.0.0.1:{server.server_port}"), pictures)
    assert "hidden" not in str(caught.value)


def test_augment_asks_each_pair_once_and_records_no_address_or_password(server, corpus, capsys):
    name = server.name.replace("//", "//me:hidden%21@")
    options = {"teacher": name, "recipe": "extra", "keep": 1, "max_rows": 40, "min_confidence": 0, "name": "served"}
    server.models = failure(401)
    with pytest.raises(KddaugError, match="wants a valid key"):
        kddaug_hf.augment(corpus, dry_run=True, **options)
    server.models = failure(404)
    forecast = kddaug_hf.augment(corpus, dry_run=True, **options)
    assert not server.asked

    summary = kddaug_hf.augment(corpus, **options)
    kddaug_hf.augment(corpus, **options | {"name": "again"})
    assert summary["rows"] > 0 and len(server.answered) == len(set(server.answered))
    assert 0.5 < forecast["requests"] / len(server.answered) < 2
    assert server.asked[0].headers["authorization"] == f"Basic {base64.b64encode(b'me:hidden!').decode()}"

    written = [path.read_bytes() for path in corpus.rglob("*") if path.is_file()]
    for text in [*written, json.dumps([forecast, summary]).encode(), str(capsys.readouterr()).encode()]:
        assert b"hidden%21" not in text and b"hidden!" not in text and b"127.0.0.1" not in text
    assert Corpus(corpus).configs["served"]["settings"]["teacher"] == ["looker (on a server)"]
    assert not is_server(public_name(f"{server.url}#{server.name}"))


def test_evaluate_scores_a_server_within_the_limit_on_requests(server, imported, tmp_path):
    only_one = threading.Lock()

    def reply(asked):
        if not only_one.acquire(blocking=False):
            return failure(400, "two at once")
        time.sleep(0.02)
        only_one.release()
        return completion("No, it is not.")

    server.reply = reply
    corpus = shutil.copytree(imported, tmp_path / "corpus")
    assert kddaug_hf.evaluate(server.name, corpus, split="train", server_requests=1)["overall"] == 100


def test_a_real_transformers_server_answers(tiny, pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")  # The command would ask the package index for news.
    model = str(shutil.copytree(tiny("idefics3"), tmp_path / "model"))
    generation = GenerationConfig.from_pretrained(model)
    generation.update(min_new_tokens=2, sequence_bias=[[[ID["<end>"]], 100.0]])  # A random model seldom ends its reply.
    generation.save_pretrained(model)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model, "--device", "cpu"]
    log = tmp_path / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 180
        while not is_listening(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        teacher = ServerTeacher(f"http://127.0.0.1:{port}/v1#{model}", pictures)
        teacher.client.check()
        answers = teacher.answer(PAIRS.slice(2, 4))
    finally:
        process.kill()
        process.wait()
    assert [len(given) for given in answers] == [1] * 4 and math.isnan(answers[0][0].probability)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
