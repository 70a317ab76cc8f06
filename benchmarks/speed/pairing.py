"""The steps that make pairs: nouns, composition, paraphrases and the CLIP filter."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import psutil
import pyarrow as pa
import torch

from benchmarks.measuring import COMMAND, FUNCTION, MAP, PLAIN, Timing, command, mapped, timed, timing
from benchmarks.plain import pairs as plain
from benchmarks.plain.pretrained import embed_texts
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.pretrained import load_text_encoder
from kddaug_hf.models.sentences import nearest_others
from kddaug_hf.models.tagger import MODEL, load_tagger
from kddaug_hf.pipeline.plan import IMAGES_PER_SHARD
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.settings.augmenting import PairSettings
from kddaug_hf.settings.names import SENTENCE_MODEL
from kddaug_hf.transforms import (
    Compose,
    Nouns,
    Paraphrases,
    Relevance,
    Rules,
    SentenceEncoder,
    select_every_question,
    select_questions,
)

CLIP = "google/siglip-base-patch16-224"
_DEFAULTS = PairSettings()
_LARGEST_MATRIX, _PLAIN_CHECKS = 20_000, 10_000_000


def augmenting(data: Workload) -> Iterator[Timing]:
    """The whole command, whose steps are also the command's part of the cases below."""
    run = data.augment()
    corpus, steps = Corpus(data.augmented), {step["name"]: step for step in run.result["steps"]}
    rows, given = run.result["rows"], corpus.require("original")["rows"]
    size = sum(path.stat().st_size for path in corpus.files("basic")) / rows
    yield timing("`augment`, `basic`", "rows", COMMAND, rows, run, f"{rows:,} rows of {size:.0f} bytes")
    yield timing("Nouns", "questions", COMMAND, given, run.step("nouns"))
    yield timing("Composition", "pairs", COMMAND, steps["compose"]["rows_out"], run.step("compose"))
    yield timing("Paraphrases", "questions", COMMAND, given, run.step("paraphrases"))


def balancing(data: Workload) -> Iterator[Timing]:
    run = command("augment", data.copy(data.corpus), teacher=data.teacher)
    yield timing("`augment`, `balanced`", "rows", COMMAND, run.result["rows"], run, f"{run.result['rows']:,} rows")


def balancing_by_rules(data: Workload) -> Iterator[Timing]:
    """All the work that is the recipe's own: no model is trained or asked."""
    run = command("augment", data.copy(data.corpus), rules_only=True)
    rows = run.result["rows"]
    yield timing("`augment`, `balanced`, `--rules-only`", "rows", COMMAND, rows, run, f"{rows:,} rows")
    yield timing("Nouns", "questions", COMMAND, run.result["steps"][0]["rows_in"], run.step("nouns"))


def nouns(data: Workload) -> Iterator[Timing]:
    import spacy

    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])  # The target is for one core.
    training = TrainingSet(Corpus(data.corpus))
    rows, asked = training.rows, len(training.rows["question"].unique())
    load_tagger()
    run = timed(Nouns(training.lexicon), rows)
    yield timing("Nouns", "questions", FUNCTION, len(rows), run, f"{asked / run.seconds:,.0f} distinct ones a second")
    yield timing("Nouns", "questions", MAP, len(rows), mapped(Nouns(training.lexicon), rows))
    tag, sample = partial(plain.nouns_of, spacy.load(MODEL)), rows["question"][:1000].to_pylist()
    yield timing("Nouns", "questions", PLAIN, len(sample), timed(list, map(tag, sample)))


def _fitted(data: Workload) -> tuple[pa.Table, Rules, pa.Table]:
    training = TrainingSet(Corpus(data.augmented))
    detections = training.detections(0.8, _DEFAULTS.attribute_threshold)
    return (
        training.rows_with_nouns,
        Rules(training.rows_with_nouns, detections),
        pa.table({"image_id": training.images}),
    )


def _count(compose: Compose, images: pa.Table) -> int:
    return sum(len(compose(images.slice(start, IMAGES_PER_SHARD))) for start in range(0, len(images), IMAGES_PER_SHARD))


def _plain_pairs(questions: pa.Table, rules: Rules) -> list[plain.Row]:
    """Those of the first images."""
    images = islice(rules.detections.images, _PLAIN_CHECKS // len(questions))
    return list(plain.reasonable_pairs(questions.to_pylist(), {image: rules.shown(image) for image in images}))


def composition(data: Workload) -> Iterator[Timing]:
    rows, rules, images = _fitted(data)
    questions = select_questions(rows, rules)[0]
    fit = timed(Compose, questions, rows, rules)
    run = timed(_count, fit.result, images).after(fit)
    yield timing("Composition", "pairs", FUNCTION, run.result, run)
    on_disk = mapped(fit.result, images, cache_file_name=f"{data.new_folder()}.arrow").after(fit)
    yield timing("Composition", "pairs", MAP, len(on_disk.result), on_disk)
    run = timed(_plain_pairs, questions, rules)
    yield timing("Composition", "pairs", PLAIN, len(run.result), run)


def paraphrases(data: Workload) -> Iterator[Timing]:
    rows, limits = (
        TrainingSet(Corpus(data.augmented)).rows_with_nouns,
        (_DEFAULTS.paraphrases, _DEFAULTS.paraphrase_threshold),
    )
    if len(rows) <= _LARGEST_MATRIX:
        tokenizer, model = load_text_encoder(SENTENCE_MODEL, "")
        run = timed(
            lambda: plain.nearest(embed_texts(model, tokenizer, rows["question"].unique().to_pylist()), *limits)
        )
        yield timing("Paraphrases", "questions", PLAIN, len(rows), run)
    fit = timed(Paraphrases, rows, SentenceEncoder(SENTENCE_MODEL), *limits)
    yield timing("Paraphrases", "questions", FUNCTION, len(rows), timed(fit.result, rows).after(fit))
    yield timing("Paraphrases", "questions", MAP, len(rows), mapped(fit.result, rows).after(fit))


def many_paraphrases(data: Workload) -> Iterator[Timing]:
    """The real questions, then the same with an ending, up to 250,000 distinct ones."""
    real = Corpus(data.corpus).table()["question"].unique().to_pylist()
    endings = (f"{question.rstrip('?')} {ending}?" for ending in ("here", "now") for question in real)
    texts = list(islice(dict.fromkeys([*real, *endings]), 250_000))
    embed = timed(SentenceEncoder(SENTENCE_MODEL), texts)
    search = timed(nearest_others, embed.result, _DEFAULTS.paraphrases, _DEFAULTS.paraphrase_threshold)
    note = f"embedding {embed.seconds:.0f} s, search {search.seconds:.0f} s"
    yield timing(f"Paraphrases of {len(texts):,}", "questions", FUNCTION, len(texts), search.after(embed), note)


def _with_embeddings(data: Workload) -> Path:
    """The photos are not at hand, so the images' embeddings are random; the nouns' are the model's."""
    corpus, clip = Corpus(data.copy(data.augmented, "nouns", "features")), Clip(CLIP)
    ids, size = corpus.table()["image_id"].unique(), clip.texts(["a"]).shape[1]
    values = torch.nn.functional.normalize(torch.randn(len(ids), size, generator=torch.Generator().manual_seed(0)))
    with update_corpus(corpus.folder) as update:
        update.replace("embeddings", model=clip.record)
        column = pa.FixedSizeListArray.from_arrays(values.numpy().ravel(), size)
        for start in range(0, len(ids), 4096):
            update.split("embeddings").append(pa.table({"image_id": ids, "values": column}).slice(start, 4096))
    return corpus.folder


def filtering(data: Workload) -> Iterator[Timing]:
    """Rates count the reasonable pairs before the cut. The times include building the tenth that is kept."""
    row = partial(timing, "CLIP filter", "pairs")
    folder = _with_embeddings(data)
    run = command("augment", folder, **data.recipe | {"recipe": "extra", "max_rows": 10_000})
    yield row(
        COMMAND, 10 * next(s["rows_out"] for s in run.result["steps"] if s["name"] == "compose"), run.step("compose")
    )

    (rows, rules, images), embeddings = _fitted(data), Corpus(folder).table("embeddings")
    questions, encode = select_every_question(rows, rules)[0], Clip(CLIP).texts
    fit = timed(lambda: Compose(questions, rows, rules, False, relevance=Relevance(embeddings, encode), keep=0.1))
    run = timed(_count, fit.result, images).after(fit)
    yield row(FUNCTION, 10 * run.result, run, f"the cut among {run.result / 1e5:.0f} million in {fit.seconds:.0f} s")
    run = mapped(fit.result, images, cache_file_name=f"{data.new_folder()}.arrow").after(fit)
    yield row(MAP, 10 * len(run.result), run)

    vectors = dict(zip(embeddings["image_id"].to_pylist(), embeddings["values"].to_numpy(), strict=True))
    prompts = [f"a photo of a {noun}" for noun in questions["nouns"].combine_chunks().flatten().unique().to_pylist()]
    texts = dict(zip(prompts, encode(prompts), strict=True))
    run = timed(
        lambda: plain.most_relevant(_plain_pairs(questions, rules), vectors.__getitem__, texts.__getitem__, 0.1)
    )
    yield row(PLAIN, 10 * len(run.result), run)
