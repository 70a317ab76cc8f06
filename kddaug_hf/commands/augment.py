"""`kddaug augment`: whatever is missing, then a new config of labelled pairs."""

from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kddaug_hf.arrays import count_values
from kddaug_hf.atomic import require_replaceable
from kddaug_hf.commands.import_corpus import import_corpus
from kddaug_hf.commands.report import write_report
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import copy_source, require_config_name, update_corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.regions import NO_OBJECTS
from kddaug_hf.recipes import basic
from kddaug_hf.recipes.audit import audit
from kddaug_hf.recipes.funnel import Funnel, why_empty
from kddaug_hf.recipes.pairs import PairShards, write_shard
from kddaug_hf.recipes.teachers import Teacher, in_audit, named_teachers, trained_teacher
from kddaug_hf.recipes.training_set import TrainingSet
from kddaug_hf.report.page import REPORT, SIGNATURE
from kddaug_hf.settings import AugmentSettings, ImportSettings, PairSettings, flag, public_name
from kddaug_hf.transforms import Label, SentenceEncoder
from kddaug_hf.transforms.teacher_weights import fixed_weights, in_domain_marks


def augment(source: str | Path, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Add a config of new rows to the corpus `source`, or to `out`. `options` are `AugmentSettings`.

    Returns the config's name, its rows, the audit, and what each step kept and dropped.
    """
    settings, funnel = AugmentSettings(**options), Funnel()
    name = settings.name or settings.recipe

    with processes().main_process_first():  # The other processes find this work done.
        corpus = _corpus(source, out, settings)
        require_config_name(corpus, name, "--name", kind="recipe")
        require_replaceable(corpus.folder / REPORT, SIGNATURE)
        data, features = TrainingSet(corpus), FeatureStore(corpus)
        features.positions(data.images)
        teachers = named_teachers(data, features, settings)
        marks = in_domain_marks([t.model for t in teachers], [t.in_domain for t in teachers]) or [True, False]
        fixed_weights(settings.teacher_weights, marks)

        encoder = SentenceEncoder(settings.paraphrase_model) if settings.paraphrases else None
        detections = data.detections(settings.object_threshold, settings.attribute_threshold)
        inputs = (
            corpus.digest(),
            data.nouns_identity,
            detections.identity,
            settings.only(PairSettings),
            encoder and encoder.revision,
        )
        pairs = PairShards(
            corpus.work / "pairs" / digest(basic.VERSIONS, inputs),
            lambda counts: basic.basic_pairs(data, detections, encoder, settings, counts),
        )
    if not pairs.rows:
        raise KddaugError(why_empty(pairs.steps))
    if settings.max_rows:
        with funnel.timing("sample"):
            available = pairs.rows
            pairs.sample(settings.max_rows, settings.seed)
        funnel.count("sample", pairs.rows, {"over --max-rows": available - pairs.rows})
    teachers = teachers or [trained_teacher(data, features, settings)]

    def labeller(rows: pa.Table) -> Label:
        return Label(
            [teacher.model for teacher in teachers],
            features,
            rows,
            in_domain=[teacher.in_domain for teacher in teachers],
            weights=settings.teacher_weights,
            use_initial_answers=settings.initial_answers,
            max_labels=settings.max_labels,
            precision=settings.precision,
        )

    findings = audit(data.rows_with_nouns, in_audit(data), detections, labeller)
    findings["teacher_may_have_seen"] = any(teacher.may_have_seen_audit for teacher in teachers)
    with funnel.timing("label"):
        shards = _label(pairs, labeller(data.rows), settings)
    funnel.count("label", pairs.rows)

    steps = pairs.steps + funnel.steps()
    if processes().is_main_process:
        record = _record(data, settings, teachers, encoder) | {"audit": findings}
        record["steps"] = [{key: value for key, value in step.items() if key != "seconds"} for step in steps]
        _write_config(corpus, name, record, shards)
        write_report(corpus.folder)
    processes().wait_for_everyone()
    counts = Corpus(corpus.folder).configs[name]["counts"]
    return {
        "corpus": str(corpus.folder),
        "report": str(corpus.folder / REPORT),
        "config": name,
        "rows": pairs.rows,
        "counts": counts,
        "audit": findings,
        "steps": steps,
    }


def _corpus(source: str | Path, out: str | Path | None, settings: AugmentSettings) -> Corpus:
    """The corpus to add to, imported or copied first if need be."""
    importing = settings.only(ImportSettings)
    if not is_corpus(source):
        if settings.join:
            raise KddaugError(f"--join completes a corpus, and {source} is not one.")
        if out is None:
            problem = "is not a corpus; give --out, a folder for one" if Path(source).exists() else "does not exist"
            raise KddaugError(f"{source} {problem}.")
        import_corpus(source, out, need_objects=True, **importing)
        return Corpus(out)
    if given := [flag(name) for name, value in importing.items() if value and name != "seed"]:
        raise KddaugError(f"{', '.join(given)} can only apply to source files, and {source} is a corpus already.")
    corpus = Corpus(source, settings.join)
    if out is None and (settings.join or not corpus.is_writable):
        raise KddaugError(f"New rows cannot be added to {source} itself; give --out, a folder for the new corpus.")
    corpus.require("features")
    if "objects" not in corpus.configs:
        raise KddaugError(f"{source}: {NO_OBJECTS}")
    return corpus if out is None else copy_source(corpus, Path(out))


def _label(pairs: PairShards, label: Label, settings: AugmentSettings) -> list[Path]:
    """Label this process's share of the shards that no earlier run finished. Returns the files of all."""
    folder = pairs.folder / f"labelled-{digest(label.identity, pairs.rows, settings.seed)}"
    paths = [folder / f"{shard:05d}.parquet" for shard in range(pairs.shards)]
    mine = range(processes().process_index, pairs.shards, processes().num_processes)
    if missing := [shard for shard in mine if not paths[shard].exists()]:
        log.info("Labelling %s pairs.", f"{pairs.rows:,}")
        label.remember(pairs.questions())
        for shard in bar("Labelling", missing):
            write_shard(Funnel().map("label", label, pairs.read(shard)), paths[shard])
    processes().wait_for_everyone()
    return paths


def _record(
    data: TrainingSet, settings: AugmentSettings, teachers: list[Teacher], encoder: SentenceEncoder | None
) -> dict[str, Any]:
    models = [teacher.record for teacher in teachers]
    if encoder:
        models.append(
            {"role": "paraphrases", "name": public_name(settings.paraphrase_model), "revision": encoder.revision}
        )
    return {
        "recipe": settings.recipe,
        "schedule": basic.SCHEDULE,
        "seed": settings.seed,
        "settings": settings.record(),
        "models": models,
        "made_from": data.corpus.configs[ORIGINAL]["identity"],
    }


def _write_config(corpus: Corpus, name: str, record: dict[str, Any], shards: list[Path]) -> None:
    counts, examples = Counter[str](), dict[str, Any]()
    with update_corpus(corpus.folder) as update:
        update.replace(name, **record)
        for path in shards:
            rows = pq.read_table(path)
            counts.update(count_values(rows["method"]))
            for method in counts.keys() - examples.keys():
                examples[method] = (
                    rows.select(["question", "answer"]).filter(pc.equal(rows["method"], method))[:1].to_pylist()[0]
                )
            update.split(name).append(rows)
        update.manifest["configs"][name] |= {
            "counts": dict(counts.most_common()),
            "examples": dict(sorted(examples.items())),
        }
