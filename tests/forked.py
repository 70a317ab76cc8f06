"""Python programs in processes of their own, without the seconds of imports that each new interpreter costs.

Each is forked from a server that has imported the large libraries, and nothing of ours. It runs on one CPU thread.
To test the order of imports, or a variable that a library reads when it is imported, take `sources.run_python`.
"""

import gc
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

ROOT = Path(__file__).resolve().parents[1]
_LIBRARIES = [
    "accelerate",
    "datasets",
    "inflect",
    "torch._dynamo",
    "transformers.conversion_mapping",
    "transformers.modeling_utils",
    "transformers.models.auto.modeling_auto",
]
_ONE_CPU_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


class Finished(NamedTuple):
    status: int
    output: str
    errors: str


class Program:
    """Starts what `python ARGUMENTS` would: a script, `-m MODULE` or `-c CODE`."""

    def __init__(self, *arguments, cwd=ROOT, **environment):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_LIBRARIES)
        self._folder = tempfile.TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("output", "errors")]
        environment = os.environ | _ONE_CPU_THREAD | environment
        self._process = context.Process(target=_run, args=([*map(str, arguments)], cwd, environment, self._streams))
        with mock.patch.dict(os.environ, _ONE_CPU_THREAD):  # The first program starts the server.
            self._process.start()

    @property
    def is_running(self):
        return self._process.is_alive()

    def finish(self, timeout=300):
        """Wait for the program to end, and kill it if it does not within `timeout` seconds."""
        try:
            self._process.join(timeout)
        finally:
            self._process.kill()
            self._process.join()
        with self._folder:
            return Finished(self._process.exitcode, *(stream.read_text() for stream in self._streams))


def run_forked(*arguments, timeout=300, **options):
    """The output of a `Program` that must succeed."""
    finished = Program(*arguments, **options).finish(timeout)
    assert finished.status == 0, finished.errors
    return finished.output


def _run(arguments, cwd, environment, streams):
    gc.freeze()  # Searching the libraries for cycles would copy all their memory.
    multiprocessing.set_start_method(None, force=True)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, stream in enumerate(streams, start=1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), descriptor)

    sys.orig_argv = [sys.executable, *arguments]
    if arguments[0] == "-m":
        sys.argv = ["-m", *arguments[2:]]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0] == "-c":
        sys.argv = ["-c", *arguments[2:]]
        exec(arguments[1], {"__name__": "__main__"})
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
        runpy.run_path(arguments[0], run_name="__main__")
