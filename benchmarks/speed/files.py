"""Starting up, and reading and writing files. The papers have no plain way to do these."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import kddaug_hf
from benchmarks.measuring import COMMAND, FUNCTION, Timing, command, timed, timing
from benchmarks.workloads import Workload


def start_up(_: Workload) -> Iterator[Timing]:
    call = [Path(sys.executable).with_name("kddaug"), "--help"]
    runs = sorted(
        (timed(subprocess.run, call, capture_output=True, check=True) for _ in range(9)), key=lambda r: r.seconds
    )
    yield timing("`--help`", "starts", COMMAND, 1, runs[4], f"{runs[4].seconds:.2f} s")


def importing(data: Workload) -> Iterator[Timing]:
    source = data.source
    for way, run in (
        (COMMAND, command("import", source, out=data.new_folder())),
        (FUNCTION, timed(kddaug_hf.import_corpus, source, data.new_folder())),
    ):
        yield timing("Import", "images", way, run.result["configs"]["features"]["train"], run)


def exporting(data: Workload) -> Iterator[Timing]:
    corpus = data.augmented
    rows = kddaug_hf.Corpus(corpus).require("basic")["rows"]
    yield timing(
        "Export", "rows", COMMAND, rows, command("export", corpus, "basic", out=data.new_folder(), format="vqa")
    )
    data.clean()
    yield timing(
        "Export", "rows", FUNCTION, rows, timed(kddaug_hf.export, corpus, "basic", data.new_folder(), format="vqa")
    )


def reporting(data: Workload) -> Iterator[Timing]:
    corpus = data.augmented
    rows = kddaug_hf.Corpus(corpus).require("basic")["rows"]
    yield timing("Report", "rows", COMMAND, rows, command("report", corpus, out=data.new_folder()))
    yield timing("Report", "rows", FUNCTION, rows, timed(kddaug_hf.write_report, corpus, data.new_folder()))
