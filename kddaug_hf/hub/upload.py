"""Publishing one version: one commit, then a tag."""

import re
from collections.abc import Collection
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoCard
from huggingface_hub.errors import RepositoryNotFoundError

from kddaug_hf.cards.document import CARD
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hub.errors import hub_errors
from kddaug_hf.progress import log
from kddaug_hf.settings.names import REPO, VERSION

Files = dict[str, Path | bytes]  # By their names in the repo.


class NewVersion:
    """A version that `repo` does not have yet. Making one only reads; nothing is sent before `publish`."""

    def __init__(self, repo: str, repo_type: str, version: str, public: bool) -> None:
        if not re.fullmatch(REPO, repo, re.ASCII):
            raise KddaugError(f"{repo!r} is not a repo id; give `org/name`, and the tag with --version.")
        if not re.fullmatch(VERSION, version, re.ASCII) or re.search(r"\.\.|\.(lock)?$|^[0-9a-f]{40}$|^main$", version):
            raise KddaugError(f"--version {version!r} cannot be a tag; use a name such as v1.0.")
        self.repo = repo
        self.repo_type = repo_type
        self.version = version
        self._api = HfApi()
        self._doing = f"Pushing {repo}@{version}"
        self.private = not public
        self._exists = True
        self._head: str | None = None
        self.files: set[str] = set()
        with hub_errors(self._doing):
            try:
                self._inspect(public)
            except RepositoryNotFoundError:
                self._exists = False
            if self._exists:
                self._api.auth_check(repo, repo_type=repo_type, write=True)
            else:
                self._require_right_to_create()

    def _require_right_to_create(self) -> None:
        user, owner = self._api.whoami(), self.repo.partition("/")[0]
        if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
            raise KddaugError("The Hub token is read-only; log in with `hf auth login`, with one that may write.")
        names = [user["name"], *(org["name"] for org in user.get("orgs", ()) if org.get("roleInOrg") != "read")]
        if owner.lower() not in map(str.lower, names):
            raise KddaugError(f"{user['name']} cannot create a repo under {owner}, only under {some(names, 10)}.")

    def _inspect(self, public: bool) -> None:
        refs = self._api.list_repo_refs(self.repo, repo_type=self.repo_type)
        if self.version in (ref.name for ref in (*refs.tags, *refs.branches)):
            raise KddaugError(
                f"{self.repo}@{self.version} already exists, and a version is never changed; choose another --version."
            )
        info = self._api.repo_info(self.repo, repo_type=self.repo_type)
        if info.private is False and not public:
            raise KddaugError(f"{self.repo} is a public repo; give --public to publish there.")
        if info.private and public:
            log.warning("%s stays private, since opening it would show its earlier versions too.", self.repo)
        self.private = info.private is not False
        self._head = info.sha
        # In a large repo, `info.siblings` is cut short. This listing is read page by page.
        self.files = set(self._api.list_repo_files(self.repo, repo_type=self.repo_type, revision=self._head))

    def current(self, name: str) -> Path | None:
        """The file as the repo has it now."""
        if name not in self.files:
            return None
        with hub_errors(self._doing):
            return Path(self._api.hf_hub_download(self.repo, name, repo_type=self.repo_type, revision=self._head))

    def publish(self, files: Files, owned: Collection[str]) -> str:
        """Commit `files`, delete the `owned` ones that they no longer include, and tag. Returns the commit.

        The client skips files that the Hub has, and a commit that changes nothing returns the head, so an
        interrupted push can simply be repeated.
        """
        at_risk = self.files & files.keys() - {*owned} if owned else self.files  # In another's repo, everything is.
        if foreign := sorted(name for name in at_risk if not re.fullmatch(r"\..*|.*\.md|LICEN[CS]E.*", name)):
            raise KddaugError(
                f"{self.repo} has files that were not pushed by kddaug ({some(foreign)}); use another repo."
            )
        with hub_errors(self._doing):
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(name, content) for name, content in files.items()),
                *(CommitOperationDelete(name) for name in sorted(self.files & set(owned) - files.keys())),
            ]
            if not self._exists:
                if isinstance(card := files[CARD], bytes):  # The commit checks it too, but would leave an empty repo.
                    RepoCard(card.decode()).validate(self.repo_type)
                self._api.create_repo(self.repo, repo_type=self.repo_type, private=self.private)
            commit = self._api.create_commit(
                self.repo,
                operations,
                commit_message=f"Version {self.version}",
                repo_type=self.repo_type,
                parent_commit=self._head,
            )
            self._api.create_tag(self.repo, tag=self.version, revision=commit.oid, repo_type=self.repo_type)
        return commit.oid
