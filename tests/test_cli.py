import inspect
import json
import shlex
import subprocess
import sys

import pytest

from kddaug_hf import KddaugError, augment
from kddaug_hf.cli.commands import COMMANDS
from kddaug_hf.cli.main import main
from kddaug_hf.cli.options import read_options
from kddaug_hf.cli.parser import parse_command_line
from kddaug_hf.settings.augmenting import AugmentSettings
from sources import ROOT, TINY, flags


def run(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--json" in capsys.readouterr().out
    assert parse_command_line([command, *shlex.split(COMMANDS[command].example)])["command"] == command


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("augment q.csv --unlabeled more", "no option --unlabeled; did you mean --unlabelled?"),
        ("train corpus --out x --epoch=3", "no option --epoch; did you mean --epochs?"),
        ("compare corpus --zebra", "`kddaug compare --help` lists them all"),
        ("predict student a.jpg What is it", "too many arguments: is it. Put quotes"),
        ("train corpus", "usage: kddaug train CORPUS --out OUT [options]\n"),
    ],
)
def test_a_wrong_command_line_gets_a_short_hint(line, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    error = capsys.readouterr().err
    assert message in error and error.count("\n") <= 2


def test_the_bare_command_lists_the_commands(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    error = capsys.readouterr().err
    assert all(f"    {name} " in error for name in COMMANDS)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kddaug_hf", "augment", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"torch", "numpy", "datasets"}
    assert done.stdout.index("--teacher MODEL ") < done.stdout.index("Reading the source")


def test_the_main_job_prints_one_json_object_a_command(world, tmp_path, capsys):
    corpus, model = tmp_path / "my corpus", tmp_path / "model"
    commands = [
        (["import", world, "--out", corpus], {"configs"}),
        (["augment", corpus, *flags(TINY)], {"config", "rows", "audit", "steps"}),
        (["train", corpus, "--out", model, "--augmented", "balanced", *flags(TINY)], {"phases"}),
        (["evaluate", model, corpus, "--split", "validation"], {"overall", "yes/no", "number", "other"}),
    ]
    results, texts = {}, {}
    for arguments, keys in commands:
        status, out, _ = run(capsys, *arguments, "--json")
        assert status == 0
        name = arguments[0]
        results[name] = json.loads(out)
        assert keys <= results[name].keys()
        texts[name] = run(capsys, *arguments)[1]
        assert "\u2500" in texts[name] and " \n" not in texts[name]

    accuracy = results["evaluate"]["overall"]
    assert results["train"]["validation"]["overall"] == accuracy
    assert f"{accuracy:.2f}" in texts["train"]
    suggested = [line for line in texts["augment"].splitlines() if line.startswith("    kddaug ")]
    parsed = [parse_command_line(shlex.split(line, comments=True)[1:]) for line in suggested]
    assert [(one["command"], one["corpus"]) for one in parsed] == [("compare", str(corpus)), ("train", str(corpus))]


def test_the_demo_calls_itself_synthetic(tmp_path, capsys):
    status, out, _ = run(capsys, "demo", tmp_path / "demo", "--pictures", 40, "--max-steps", 3)
    assert status == 0
    assert all(text in out for text in ("synthetic", "teacher pair is trained", "Audit", "control", "balanced", "HM"))
    assert "Validation  Test" in out and "control: " in out and "untuned: " not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["augment", "nowhere"], "nowhere does not exist"),
        (["train", "nowhere", "--out", "x"], "not a corpus"),
        (["train", "{}", "--out", "x", "--augmented", "best"], "no augmented config `best`; it has basic"),
        (["train", "{}", "--out", "x", "--epochs", "0"], "--epochs must be more than 0"),
        (["train", "{}", "--out", "x", "--config", "absent.yaml"], "absent.yaml"),
        (["evaluate", "{}", "{}"], "not a model folder"),
        (["evaluate", "{}/teacher", "{}", "--split", "spare"], "no spare split"),
    ],
)
def test_a_mistake_ends_in_one_line(augmented, arguments, message, capsys):
    status, out, err = run(capsys, *(argument.format(augmented) for argument in arguments))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_yaml_is_read_as_options_are(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text("Learning-Rate: 2e-3\nname: 007\ndropout: No\nteacher: [a, b]\nmax_rows:\n")
    assert read_options(path, AugmentSettings) == {
        "learning_rate": 0.002,
        "name": "007",
        "dropout": False,
        "teacher": ["a", "b"],
    }
    path.write_text("split_column: none\n")
    assert read_options(path, AugmentSettings) == {"split_column": "none"}
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes("seed: 3\r\nname: None\r\n".encode(encoding))
        assert read_options(path, AugmentSettings) == {"seed": 3}
    for text, message in (
        ("epoch: 3", "did you mean `epochs`"),
        ("seed: many", "`seed` cannot be 'many'"),
        ("[", "not valid"),
        ("seed: 1\nSeed: 2", "more than once"),
    ):
        path.write_text(text)
        with pytest.raises(KddaugError, match=message):
            read_options(path, AugmentSettings)


def test_the_papers_augment_recipe_is_valid():
    options = read_options(ROOT / "trainers/kddaug/basic.yaml", AugmentSettings)
    assert AugmentSettings.from_options(options).fit.hidden_size == 1024


def test_a_function_has_a_typed_and_documented_keyword_for_each_option():
    parameter = inspect.signature(augment).parameters["max_rows"]
    assert (parameter.annotation, parameter.default) == (int | None, None)
    assert "max_rows: keep this many rows" in augment.__doc__
    with pytest.raises(TypeError, match="max_row"):
        augment("nowhere", max_row=1)
