"""Stops a command at each of its steps on the disk or the network, then checks what is left, and a rerun.

    python interruptions.py WORLD WORK COMMAND EVERY

The faults are `kill` (SIGKILL), `interrupt` (SIGINT) and `full` (no file may grow any more). Only each EVERY-th step is
tried. The commands run in forked children, so that the libraries are imported once. It prints the number of steps
tried with each fault, as JSON.
"""

import errno
import json
import os
import resource
import shutil
import signal
import sys
import traceback
from itertools import count
from pathlib import Path

import torch
from huggingface_hub import HfApi, get_session

import kddaug_hf
from kddaug_hf.cli.main import main
from kddaug_hf.training import trainer
from sources import TINY, flags

STEPS = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "shutil.copyfile", "hub.call"}
STATUSES = {"kill": [-9], "interrupt": [130, 0], "full": [1, 0]}
FINISHED_FIRST = 77


def forked(work):
    """The exit status of `work` in a child, or minus the signal that ended it."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 99
    try:
        status = work() or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def run(arguments, fault=None, step=0):
    seen = count(1)

    def watch(event, details):
        writes = event == "open" and isinstance(details[0], str | Path) and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in STEPS) and next(seen) == step:
            if fault == "full":
                signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
                resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
                if event == "os.mkdir":
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            else:
                signal.raise_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)

    def command():
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
        for hooks in get_session().event_hooks.values():  # Before each request, and after its response.
            hooks.append(lambda _: sys.audit("hub.call"))
        sys.addaudithook(watch)
        try:
            status = main([*map(str, arguments), "--json"])
        finally:
            sys.stderr = sys.__stderr__
        return FINISHED_FIRST if next(seen) <= step else status

    return forked(command)


def contents(folder, out, repo):
    """All that the corpus, the model and the version hold. Every file is read."""
    found = {}
    for name in (folder / "corpus", *[f"{repo}@v1"] * bool(repo and has_tag(repo))):
        corpus = kddaug_hf.Corpus(name)
        found[name == folder / "corpus"] = {
            (c, s): corpus.table(c, s).to_pydict() for c in corpus.configs for s in corpus.splits(c)
        }
    if (folder / "model").exists():
        kddaug_hf.models.storage.StoredModel(folder / "model").load()
        found["model"] = (folder / "model/model.safetensors").read_bytes()
    out.write_text(repr(found))


def has_tag(repo):
    return HfApi().repo_exists(repo, repo_type="dataset") and HfApi().list_repo_refs(repo, repo_type="dataset").tags


def attempt(world, work, name, every):
    start, folder, options = work / "start", work / "now", flags(TINY | {"max_steps": 40})

    def arguments(repo):
        return {
            "import": ["import", work / "changed", "--out", folder / "corpus"],
            "augment": ["augment", folder / "corpus", "--seed", 1, *options],
            "train": ["train", folder / "corpus", "--out", folder / "model", "--augmented", "balanced", *options],
            "push": ["push", folder / "corpus", repo, "--version", "v1"],
        }[name]

    def state(repo):
        assert forked(lambda: contents(folder, work / "state", repo)) == 0, "the corpus or the model does not load"
        return (work / "state").read_text()

    def reset(label):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(start, folder, ignore=shutil.ignore_patterns(".work"))
        return f"lab/{work.name}-{label}" if name == "push" else None

    questions = shutil.copytree(world, work / "changed") / "demo_train_questions.json"
    questions.write_text(questions.read_text().replace("?", " now?", 1))
    assert run(["augment", world, "--out", start / "corpus", *options]) == 0
    assert run(["train", start / "corpus", "--out", start / "model", "--seed", 5, *options]) == 0
    before = state(repo := reset("whole"))
    assert run(arguments(repo)) == 0
    after = state(repo)
    assert before != after

    def steps_survived(fault):
        for tried, step in enumerate(count(1 + every // 2, every)):
            where = f"{fault} at step {step}"
            status = run(arguments(repo := reset(f"{fault}-{step}")), fault, step)
            if status == FINISHED_FIRST:
                return tried
            assert status in STATUSES[fault], f"{where} gave status {status}"
            left = state(repo)
            assert left in (before, after), f"{where} left neither the old state nor the new"
            # A version that was made is refused again, as any that exists is.
            assert run(arguments(repo)) == (1 if name == "push" and left == after else 0), f"no rerun after {where}"
            assert state(repo) == after, f"the rerun after {where} gave another result"

    return {fault: steps_survived(fault) for fault in STATUSES}


if __name__ == "__main__":
    torch.set_num_threads(1)
    trainer.CHECKPOINT_SECONDS = 0
    for function in ("augment", "train", "push"):
        getattr(kddaug_hf, function)
    print(json.dumps(attempt(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))))
