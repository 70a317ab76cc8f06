import shutil
import subprocess
import sys

import numpy as np
import pytest

from kddaug_hf import Corpus
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.settings.names import SENTENCE_MODEL
from sources import ROOT, TINY, flags, free_port, run_python

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's account of memory")


@linux
def test_training_needs_less_memory_than_its_features_take(corpus, tmp_path):
    """The process may allocate 600 MB beyond its libraries. The store has 800 MB, most for unasked images."""
    asked = Corpus(corpus).table("features")
    size = asked["shape"][0][1].as_py()
    with update_corpus(corpus) as update:
        update.replace("features")
        update.split("features").append(asked)
        for i in range(400):
            shape = [1_000_000 // size, size]
            update.split("features").append_row(image_id=f"x{i}", values=np.zeros(np.prod(shape), "f2"), shape=shape)
    assert FeatureStore(Corpus(corpus))._path.stat().st_size > 790e6
    code = f"""
import psutil, resource
from kddaug_hf import train
resource.setrlimit(resource.RLIMIT_DATA, [psutil.Process().memory_info().data + 600_000_000] * 2)
print(train({str(corpus)!r}, {str(tmp_path / "model")!r}, **{TINY})["phases"][0]["steps"])
"""
    assert int(run_python("-c", code, OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")) == TINY["max_steps"]
    shutil.rmtree(corpus)


def on_two_machines(monkeypatch, folders, *arguments):
    """Each launcher is a machine of its own, with one process that works in one of the `folders`."""
    for name, value in {"ACCELERATE_USE_CPU": "true", "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(ROOT)}.items():
        monkeypatch.setenv(name, value)
    launch = ["-m", "torch.distributed.run", "--nnodes=2", "--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    machines = [
        subprocess.Popen(
            [sys.executable, *launch, f"--node_rank={rank}", "-m", "kddaug_hf", *map(str, arguments)],
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, folder in enumerate(folders)
    ]
    try:
        return [(machine.communicate(timeout=200)[1], machine.returncode) for machine in machines]
    finally:
        for machine in machines:
            machine.terminate()


def test_two_machines_train_from_a_shared_corpus_and_refuse_two_copies(corpus, tmp_path, monkeypatch):
    command = ["train", "corpus", "--out", "model", *flags(TINY)]
    shutil.copytree(corpus, tmp_path / "other/corpus")
    for errors, status in on_two_machines(monkeypatch, [tmp_path, tmp_path / "other"], *command):
        assert status and "do not all see the same" in errors
    assert [status for _, status in on_two_machines(monkeypatch, [tmp_path, tmp_path], *command)] == [0, 0]
    assert '"processes": 2' in (tmp_path / "model/training.json").read_text()


@linux
def test_the_benchmark_tabulates_each_way_and_finds_the_plain_ways_scores(world, sentence_model, tmp_path):
    shutil.copytree(world, tmp_path / "work/slice/source")
    shutil.copytree(sentence_model, tmp_path / SENTENCE_MODEL)  # A folder of that name stands in for the download.
    arguments = ["-m", "benchmarks", "work", "--only", "labelling", "--inputs", "slice"]
    table = run_python(*arguments, cwd=tmp_path, PYTHONPATH=str(ROOT))
    (exact,) = (line for line in table.splitlines() if line.startswith("| Labelling, float32 | slice |"))
    assert exact.count("x) |") == 3
    assert float(exact.split()[-2]) < 1e-4
