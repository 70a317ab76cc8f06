"""What the dataset scripts share: their arguments, and the way from a download to a published corpus."""

import argparse
from pathlib import Path

from kddaug_hf.cli.main import main as kddaug
from kddaug_hf.errors import KddaugError
from kddaug_hf.hub.upload import NewVersion


def publish(description: str | None, questions: str, credit: str, *defaults: str) -> int:
    """Import and augment the download, whose training questions match `questions`, and push it if asked to."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("download", type=Path, help="the folder that holds the files, zipped or not")
    parser.add_argument("--out", required=True, help="the corpus folder to write")
    parser.add_argument("--repo", help="org/name on the Hub; without it, nothing is pushed")
    parser.add_argument("--version", default="v1.0", help="the tag to push (default: v1.0)")
    parser.add_argument("--public", action="store_true", help="push to a public repo")
    parser.add_argument(
        "--without", default="images,features", help="configs not to push (default: images,features, which are others')"
    )
    parser.epilog = "Other options go to `kddaug augment`."
    args, augment_options = parser.parse_known_args()
    if not any(args.download.rglob(questions)) and not any(args.download.rglob("*.zip")):
        parser.error(f"{args.download} has no {questions}")
    if args.repo:
        try:  # Hours of work should not end in a refused tag or token.
            NewVersion(args.repo, "dataset", args.version, args.public)
        except KddaugError as error:
            parser.error(str(error))

    status = kddaug(["augment", str(args.download), "--out", args.out, "--credit", credit, *defaults, *augment_options])
    if status or not args.repo:
        return status
    options = ["--version", args.version, "--without", args.without, "--public" if args.public else "--no-public"]
    return kddaug(["push", args.out, args.repo, *options])
