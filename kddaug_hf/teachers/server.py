"""A model on an OpenAI-compatible server as a teacher, named `URL#NAME`."""

import base64
import io
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import pyarrow as pa

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.answering import positions_by_picture
from kddaug_hf.models.prompts import CHOICE_REQUEST, SHORT_ANSWER_REQUEST, asked_rows, chat_prompt
from kddaug_hf.progress import bar
from kddaug_hf.settings.names import is_server, public_name
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.teachers.base import Candidate, LoadedTeacher, TeacherKind
from kddaug_hf.teachers.cache import AnswerCache
from kddaug_hf.teachers.server_replies import candidates_of
lazy from kddaug_hf.teachers.server_client import ServerClient  # Other teachers are spared the import of openai.

LONGEST_SIDE = 1024
_VERSION = 1  # Raise it when the reading of replies changes.


class _Request(NamedTuple):
    key: str
    row: dict[str, Any]
    picture_url: str


class ServerTeacher:
    """Sends up to `at_once` requests at a time, and caches each answer as it arrives."""

    needs = "images"

    def __init__(self, name: str, pictures: PictureStore, at_once: int = 16, side: int = LONGEST_SIDE) -> None:
        self.client = ServerClient(name)
        model = digest(_VERSION, self.client.base_url, self.client.model, side, SHORT_ANSWER_REQUEST, CHOICE_REQUEST)
        self._pictures, self._at_once, self._side = pictures, at_once, side
        self._cache = AnswerCache(model, pictures)
        self._cache_lock = threading.Lock()
        self.identity = self._cache.identity

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        keys = self._cache.keys(pairs)
        if missing := self._cache.missing(keys):
            by_picture = self._requests(pairs.take(missing), [keys[position] for position in missing])
            self._send_all(by_picture, len(missing))
        return [self._cache[key] for key in keys]

    def _requests(self, pairs: pa.Table, keys: list[str]) -> Iterator[list[_Request]]:
        """The requests of each picture, which is encoded only when its turn comes."""
        rows = asked_rows(pairs)
        for image, positions in positions_by_picture(pairs).items():
            url = self._picture_url(image)
            yield [_Request(keys[position], rows[position], url) for position in positions]

    def _picture_url(self, image: str) -> str:
        """The picture's pixels alone, upright, as a data URL."""
        picture = self._pictures[image]
        picture.thumbnail((self._side, self._side))
        picture.info = {}  # Pillow would write the file's comment again.
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=95, subsampling=0)
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

    def _send_all(self, by_picture: Iterator[list[_Request]], total: int) -> None:
        """A picture's first question goes alone. The others follow once the server has that picture in its cache."""
        stop = threading.Event()
        ready: deque[_Request] = deque()
        followers: dict[Future[None], list[_Request]] = {}  # For each request under way, those that wait for it.
        # Leaving the pool waits for the requests under way, so their answers are kept even after a failure.
        with bar("Asking the server", total=total) as progress, ThreadPoolExecutor(self._at_once) as pool:
            try:
                while True:
                    while len(followers) < self._at_once:
                        requests = [ready.popleft()] if ready else next(by_picture, None)
                        if requests is None:
                            break
                        followers[pool.submit(self._send, requests[0], stop)] = requests[1:]
                    if not followers:
                        return
                    for future in wait(followers, return_when=FIRST_COMPLETED).done:
                        future.result()
                        ready.extend(followers.pop(future))
                        progress.update()
            except KddaugError as error:
                raise KddaugError(f"{error} The answers so far are kept, so the same command will go on.") from None
            finally:
                stop.set()

    def _send(self, request: _Request, stop: threading.Event) -> None:
        content: list[dict[str, Any]] = [
            {"type": "image_url", "image_url": {"url": request.picture_url}},
            {"type": "text", "text": chat_prompt(request.row)},
        ]
        candidates = candidates_of(self.client.complete(content, stop), request.row)
        with self._cache_lock:
            self._cache.store({request.key: candidates})


def _load(name: str, corpus: Corpus, settings: ModelSettings) -> LoadedTeacher:
    teacher = ServerTeacher(name, PictureStore(corpus), settings.server_requests, settings.picture_size or LONGEST_SIDE)
    teacher.client.check()
    return LoadedTeacher(teacher, {"name": public_name(name), "revision": "unknown"})


KIND = TeacherKind("server", is_server, lambda name: "images", _load, is_untuned=True, sends_requests=True)
