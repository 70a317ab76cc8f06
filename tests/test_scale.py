import shutil
import sys

import numpy as np
import pytest
from forked import Program, run_forked

from kddaug_hf import Corpus
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.settings.names import SENTENCE_MODEL
from sources import ROOT, TINY, flags, free_port, run_together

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
    assert int(run_forked("-c", code)) == TINY["max_steps"]
    shutil.rmtree(corpus)


def test_two_machines_train_from_a_shared_corpus(corpus, tmp_path):
    """Each real launcher is a machine of its own, with one process."""
    launch = ["-m", "torch.distributed.run", "--nnodes=2", "--master_addr=127.0.0.1", f"--master_port={free_port()}"]
    command = ["-m", "kddaug_hf", "train", corpus, "--out", tmp_path / "model", *flags(TINY)]
    machines = [Program(*launch, f"--node_rank={rank}", *command, ACCELERATE_USE_CPU="true") for rank in (0, 1)]
    first, second = (machine.finish() for machine in machines)
    assert first.status == second.status == 0, first.errors + second.errors
    assert '"processes": 2' in (tmp_path / "model/training.json").read_text()


def test_two_processes_refuse_two_copies_of_a_corpus(corpus, tmp_path):
    shutil.copytree(corpus, tmp_path / "other/corpus")
    for finished in run_together([tmp_path, tmp_path / "other"], "train", "corpus", "--out", "model", *flags(TINY)):
        assert finished.status and "do not all see the same" in finished.errors


@linux
def test_the_benchmark_tabulates_each_way_and_finds_the_plain_ways_scores(world, sentence_model, tmp_path):
    shutil.copytree(world, tmp_path / "work/slice/source")
    shutil.copytree(sentence_model, tmp_path / SENTENCE_MODEL)  # A folder of that name stands in for the download.
    arguments = ["-m", "benchmarks", "work", "--only", "labelling", "--inputs", "slice"]
    table = run_forked(*arguments, cwd=tmp_path, PYTHONPATH=str(ROOT))
    (exact,) = (line for line in table.splitlines() if line.startswith("| Labelling, float32 | slice |"))
    assert exact.count("x) |") == 3
    assert float(exact.split()[-2]) < 1e-4
