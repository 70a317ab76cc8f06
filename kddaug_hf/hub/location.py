"""Where a corpus or a model is: in a folder, or in one version of a Hub repo."""

import re
from pathlib import Path

from huggingface_hub import snapshot_download

from kddaug_hf.atomic import finish_update
from kddaug_hf.hub.errors import hub_errors
from kddaug_hf.settings.names import REPO, VERSION, public_name


def split_pinned(name: str | Path) -> tuple[str, str] | None:
    """The repo and the version in `org/name@tag`, unless a folder of that name exists."""
    match = re.fullmatch(rf"({REPO})@({VERSION})", Path(name).as_posix(), re.ASCII)
    return (match[1], match[2]) if match and not Path(name).exists() else None


class Location:
    """`folder` holds the files that were asked for. The version is resolved once, so all are of one commit.

    `load_dataset` is not used: offline, it serves whichever version it cached last.
    """

    def __init__(self, name: str | Path, repo_type: str, files: list[str]) -> None:
        self.name, self.folder, self._repo_type, self._fetched = str(name), Path(name), repo_type, set(files)
        pinned = split_pinned(name)
        self.repo, self.version = (pinned[0] if pinned else None), (pinned[1] if pinned else None)
        if self.repo:
            self.folder = self._download(self.version, files)
        else:
            finish_update(self.folder)

    def _download(self, revision: str | None, files: list[str]) -> Path:
        assert self.repo
        with hub_errors(f"Downloading {self.name}"):
            return Path(
                snapshot_download(self.repo, repo_type=self._repo_type, revision=revision, allow_patterns=files)
            )

    def fetch(self, files: list[str]) -> list[Path]:
        if self.repo and not self._fetched.issuperset(files):
            self._download(self.folder.name, files)
            self._fetched.update(files)
        return [self.folder / name for name in files]

    def record(self) -> dict[str, str]:
        """How to name this place in something that may be published."""
        if self.repo and self.version:
            return {"name": self.repo, "version": self.version, "commit": self.folder.name}
        return {"name": public_name(self.folder)}
