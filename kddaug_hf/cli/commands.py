"""The list of commands: what each one calls, prints, and says in `--help`."""

from typing import NamedTuple

from kddaug_hf.settings import augmenting, common, importing, reviewing, sharing, training
from kddaug_hf.settings.base import Settings


class Argument(NamedTuple):
    """A parameter of the command's function that is not a setting. A name without dashes is positional."""

    name: str
    help: str
    required: bool = True
    type: type = str


class Command(NamedTuple):
    summary: str
    example: str
    function: str  # A name in `kddaug_hf`.
    settings: type[Settings]
    show: str  # The `module:function` in `cli.show` that prints the result.
    arguments: list[Argument]
    usual: tuple[str, ...] = ()  # The settings that `--help` lists first.


_CORPUS = "a corpus: a folder, or org/name@tag on the Hub"
_MODEL = "a model that `train` saved, a pretrained model, or a server as URL#NAME"
_SOURCE = "your data: a table of questions, a folder, or a Hub dataset"
_CORPUS_OR_SOURCE = f"a corpus, or {_SOURCE}"
_NEW_CORPUS = Argument("--out", "the corpus folder to write")

COMMANDS = {
    "demo": Command(
        summary="try everything on generated data, with no download",
        example="demo",
        function="run_demo",
        settings=augmenting.DemoSettings,
        show="augmenting:show_demo",
        arguments=[Argument("out", "a folder for the data, its corpus and its models")],
    ),
    "import": Command(
        summary="turn pictures and questions, or a known dataset, into a corpus",
        example="questions.csv --out corpus --validation 0.2",
        function="import_corpus",
        settings=importing.ImportSettings,
        show="importing:show_import",
        arguments=[Argument("source", _SOURCE), _NEW_CORPUS],
        usual=("images", "unlabelled", "validation", "license"),
    ),
    "augment": Command(
        summary="make new, model-labelled rows",
        example="questions.csv --out corpus --validation 0.2 --unlabelled more-photos",
        function="augment",
        settings=augmenting.AugmentSettings,
        show="augmenting:show_augment",
        arguments=[
            Argument("source", _CORPUS_OR_SOURCE),
            Argument("--out", "the corpus folder to write (not needed if SOURCE is one)", required=False),
        ],
        usual=("images", "unlabelled", "validation", "teacher", "recipe", "max_rows", "dry_run"),
    ),
    "compare": Command(
        summary="train students with and without the new rows, and say whether they help",
        example="corpus",
        function="compare",
        settings=training.CompareSettings,
        show="training:show_comparison",
        arguments=[
            Argument("corpus", _CORPUS_OR_SOURCE),
            Argument("--out", "a folder for the table and plot (default: comparison, in the corpus)", required=False),
        ],
        usual=("model", "augmented", "seeds", "validation_only"),
    ),
    "train": Command(
        summary="train or fine-tune a student, and save it",
        example="corpus --augmented balanced --out student",
        function="train",
        settings=training.TrainSettings,
        show="training:show_train",
        arguments=[Argument("corpus", _CORPUS_OR_SOURCE), Argument("--out", "the model folder to write")],
        usual=("model", "augmented", "epochs"),
    ),
    "predict": Command(
        summary="ask a model about a picture",
        example='student photo.jpg "What is on the table?"',
        function="predict",
        settings=training.PredictSettings,
        show="training:show_answer",
        arguments=[
            Argument("model", _MODEL),
            Argument("image", "a picture file"),
            Argument("question", "the question, in quotes"),
        ],
    ),
    "evaluate": Command(
        summary="measure a model's accuracy",
        example="student corpus --split validation",
        function="evaluate",
        settings=training.EvaluateSettings,
        show="training:show_scores",
        arguments=[Argument("model", _MODEL), Argument("corpus", _CORPUS_OR_SOURCE)],
        usual=("split", "predictions"),
    ),
    "score": Command(
        summary="measure the accuracy of a predictions file",
        example="answers.json corpus",
        function="score",
        settings=training.ScoreSettings,
        show="training:show_scores",
        arguments=[
            Argument("predictions", "a JSON list of {question_id, answer}"),
            Argument("corpus", f"{_CORPUS}; or a folder of VQA files"),
        ],
        usual=("split", "official"),
    ),
    "subset": Command(
        summary="make a corpus with a share of the training images",
        example="corpus --images 0.05 --out small",
        function="subset",
        settings=importing.SubsetSettings,
        show="importing:show_import",
        arguments=[
            Argument("corpus", _CORPUS),
            _NEW_CORPUS,
            Argument("--images", "the share to keep, such as 0.05", type=float),
        ],
    ),
    "resplit": Command(
        summary="make a corpus whose test answers are rare in training (not the official VQA-CP)",
        example="corpus --out shifted",
        function="resplit",
        settings=importing.ResplitSettings,
        show="importing:show_import",
        arguments=[Argument("corpus", _CORPUS), _NEW_CORPUS],
    ),
    "report": Command(
        summary="write the HTML page that shows the new rows",
        example="corpus",
        function="write_report",
        settings=common.JoinSettings,
        show="sharing:show_written",
        arguments=[
            Argument("corpus", _CORPUS),
            Argument("--out", "the file to write (default: report.html in the corpus, or here)", required=False),
        ],
    ),
    "review": Command(
        summary="write a page in which to keep, drop or fix new rows, or apply its decisions",
        example="corpus",
        function="review",
        settings=reviewing.ReviewSettings,
        show="reviewing:show_review",
        arguments=[
            Argument("corpus", _CORPUS),
            Argument("decisions", "the file that the page saved, or an edited CSV export, to apply", required=False),
            Argument("--out", "the page to write (default: review.html in the corpus, or here)", required=False),
        ],
    ),
    "export": Command(
        summary="write rows in another tool's format",
        example="corpus original,balanced --format trl --out exported",
        function="export",
        settings=sharing.ExportSettings,
        show="sharing:show_written",
        arguments=[
            Argument("corpus", _CORPUS),
            Argument("config", "original, an augmented config, or several, such as original,balanced"),
            Argument("--out", "the folder, or the .csv or .parquet file, to write", required=False),
        ],
        usual=("format",),
    ),
    "push": Command(
        summary="publish a corpus or a model as a version on the Hub",
        example="corpus org/name --version v1.0",
        function="push",
        settings=sharing.PushSettings,
        show="sharing:show_push",
        arguments=[
            Argument("folder", "a corpus or a model"),
            Argument("repo", "org/name"),
            Argument("--version", "the new version's tag, such as v1.0"),
        ],
    ),
}
