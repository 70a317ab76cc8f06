"""The benchmarks' inputs. Each is made when it is first needed, and kept for later runs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
from huggingface_hub import cached_assets_path
from PIL import ExifTags, Image

from benchmarks.measuring import Run, command
from kddaug_hf.models import picture_cache

SLICES = {"slice": ["--images", "7800"], "everything": ["--everything"], "paper size": ["--paper-size"]}
PHOTOS = {"10 photos": 10, "100 photos": 100}
SCENES = {"7,000 scenes": 7_000, "70,000 scenes": 70_000}
COLLECTIONS = {"1,000 pictures": 1_000, "10,000 pictures": 10_000}
_MOST_ROWS = {"slice": 400_000, "everything": 4_000_000}


class Workload:
    """The input called `name`, made from the data in `shared` under the folder `work`."""

    def __init__(self, name: str, work: Path, shared: Path) -> None:
        self.name, self.folder, self.shared = name, work / name.replace(" ", "-").replace(",", ""), shared
        # Every answer is a class, so that a slice's output layer is no narrower than the full data's.
        paper = {"hidden_size": 1024, "batch_size": 512, "min_answer_count": 1}
        self.sizes: dict[str, Any] = paper if name == "paper size" else {}

    def _kept(self, part: str, make: Callable[[Path], object]) -> Path:
        if not (self.folder / part).exists():
            make(unfinished := self.new_folder())
            unfinished.rename(self.folder / part)
        return self.folder / part

    def new_folder(self) -> Path:
        """A path that is free, until `clean`."""
        (self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.folder / "scratch")) / "new"

    def clean(self) -> None:
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)

    @contextmanager
    def empty_picture_cache(self) -> Iterator[Path]:
        """For this process and the commands that it starts, which would otherwise only read what was cached before."""
        folder = self.new_folder()
        in_folder = partial(cached_assets_path, assets_dir=folder)
        with (
            patch.dict(os.environ, HF_ASSETS_CACHE=str(folder)),
            patch.object(picture_cache, "cached_assets_path", in_folder),
        ):
            yield folder

    def copy(self, corpus: Path, *caches: str) -> Path:
        """A copy of `corpus` in which only the steps named by `caches` are already done."""

        def others(folder: str, names: list[str]) -> set[str]:
            return set(names) - set(caches) if Path(folder).name == ".work" else set()

        return shutil.copytree(corpus, self.new_folder(), copy_function=os.link, ignore=others)

    @property
    def source(self) -> Path:
        if self.name in SLICES:
            return self._kept("source", self._slice)
        if self.name in PHOTOS:
            return self._kept("source", self._photos)
        if self.name in COLLECTIONS:
            return self._kept("source", self._collection)
        return self._kept("source", self._scenes)

    @property
    def corpus(self) -> Path:
        return self._kept("corpus", lambda out: command("import", self.source, out=out))

    @property
    def teacher(self) -> Path:
        """Trained until its share of zeros has settled, since labelling in float32 skips those."""
        options = self.sizes | {"max_steps": 400, "batch_size": 128, "learning_rate": 0.002, "decay_share": 0.1}
        return self._kept("teacher", lambda out: command("train", self.corpus, out=out, model="lmh", **options))

    @property
    def recipe(self) -> dict[str, Any]:
        return {"recipe": "basic", "teacher": self.teacher, "max_rows": _MOST_ROWS.get(self.name)}

    def augment(self) -> Run:
        """Make `augmented` anew, from nothing but the corpus and the teacher."""
        run = command("augment", copy := self.copy(self.corpus), **self.recipe)
        shutil.rmtree(self.folder / "augmented", ignore_errors=True)
        copy.rename(self.folder / "augmented")
        return run

    @property
    def augmented(self) -> Path:
        if not (self.folder / "augmented").exists():
            self.augment()
        return self.folder / "augmented"

    def _slice(self, out: Path) -> None:
        subprocess.run([sys.executable, self.shared / "tools/real_slice.py", out, *SLICES[self.name]], check=True)
        for path in [*out.glob("*_val_*"), *out.glob("*_test_*")]:
            path.unlink()

    def _photos(self, out: Path) -> None:
        given = self.shared / "data/photos/train"
        chosen = {path.name for path in sorted(given.glob("*.jpg"))[-PHOTOS[self.name] :]}
        out.mkdir()
        for name in chosen:
            shutil.copy(given / name, out)
        lines = (given / "metadata.jsonl").read_text().splitlines(keepends=True)
        (out / "metadata.jsonl").write_text("".join(line for line in lines if json.loads(line)["file_name"] in chosen))

    def _collection(self, out: Path) -> None:
        """Small made-up photos with a camera's metadata. Half have three real questions each, none asked twice."""
        asked = pq.read_table(self.shared / "data/coco/questions.parquet", columns=["question", "answers"]).to_pydict()
        questions = iter(dict(zip(asked["question"], asked["answers"], strict=True)).items())
        metadata = Image.Exif()
        metadata[ExifTags.Base.Artist] = "a photographer"
        (out / "unlabelled").mkdir(parents=True)
        with (out / "metadata.jsonl").open("w") as table:
            for number in range(COLLECTIONS[self.name]):
                cells = np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8)
                photo = Image.fromarray(cells).resize((128, 96), Image.Resampling.BILINEAR)
                name = f"photo{number}.jpg"
                if number % 2:
                    photo.save(out / "unlabelled" / name, exif=metadata)
                    continue
                photo.save(out / name, exif=metadata)
                for question, answers in islice(questions, 3):
                    print(json.dumps({"file_name": name, "question": question, "answer": answers[0]}), file=table)

    def _scenes(self, out: Path) -> None:
        """CLEVR's scenes, repeated under new names, which gives each copy its own draws."""
        given = json.loads((self.shared / "data/clevr/scenes/CLEVR_train_scenes.json").read_text())["scenes"]
        copies = [
            scene | {"image_filename": f"{i}.png"} for i, scene in enumerate(islice(cycle(given), SCENES[self.name]))
        ]
        out.mkdir()
        (out / "scenes.json").write_text(json.dumps({"scenes": copies}))
