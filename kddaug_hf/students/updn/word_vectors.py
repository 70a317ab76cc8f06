"""Initial word vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kddaug_hf.digests import files_digest, hashes
from kddaug_hf.errors import KddaugError
from kddaug_hf.files import open_source
from kddaug_hf.models.pretrained import load_text_encoder, revision_of
from kddaug_hf.settings.names import SENTENCE_MODEL

SIZE = 300
_SPREAD = 0.4  # About GloVe's.
_HINT = "To train without it, give `--word-vectors random`."


def random_vectors(words: Sequence[str], seed: int, size: int = SIZE) -> np.ndarray:
    """(words, size). A word's vector depends only on the word and the seed."""
    rows = [np.random.default_rng(code).standard_normal(size, np.float32) for code in hashes(words, seed)]
    return _SPREAD * np.array(rows, np.float32).reshape(-1, size)


def chosen_source(given: str | None) -> str:
    return given or SENTENCE_MODEL


def source_revision(source: str) -> str:
    """Changes when the vectors in `source` do."""
    if source == "random":
        return source
    if Path(source).is_file():
        return files_digest([Path(source)])
    load_text_encoder(source, _HINT)
    return revision_of(source)


def word_vectors(words: Sequence[str], source: str | None, seed: int) -> np.ndarray:
    """(words, size) from `source`: `random`, a GloVe or word2vec text file, or a transformers model."""
    source = chosen_source(source)
    if source == "random":
        return random_vectors(words, seed)
    return _from_file(words, Path(source), seed) if Path(source).is_file() else _from_model(words, source)


def _from_file(words: Sequence[str], path: Path, seed: int) -> np.ndarray:
    wanted, found = set(words), {}
    with open_source(path, "rt") as file:
        for number, line in enumerate(file, 1):
            word, *rest = line.split(maxsplit=1) or [""]
            if word in wanted and word not in found:
                values = rest[0].split() if rest else []
                if number == 1 and len(values) == 1:  # word2vec's header.
                    continue
                try:
                    found[word] = np.array(values, np.float32)
                except ValueError as error:
                    raise KddaugError(f"{path}, line {number}: expected a word, then numbers.") from error
                if not values or len(values) != len(next(iter(found.values()))):
                    raise KddaugError(f"{path}, line {number}: this vector's length differs from the others'.")
    if not found:
        raise KddaugError(
            f"{path} has a vector for none of the questions' words; expected lines of a word, then numbers."
        )
    vectors = random_vectors(words, seed, len(next(iter(found.values()))))
    return np.stack([found.get(word, vector) for word, vector in zip(words, vectors, strict=True)])


def _from_model(words: Sequence[str], name: str) -> np.ndarray:
    """Each word's mean input embedding over its pieces, on the embeddings' main axes."""
    tokenizer, model = load_text_encoder(name, _HINT)
    table = model.get_input_embeddings().weight.detach().cpu().numpy()
    table = table - table.mean(0)
    axes = np.linalg.eigh(table.T @ table)[1][:, -SIZE:]
    pieces = tokenizer(list(words), add_special_tokens=False)["input_ids"]
    vectors = np.stack([table[ids].mean(0) if ids else table[0] for ids in pieces]) @ axes
    return _SPREAD * vectors / vectors.std(1, keepdims=True)
