"""The subsets that `kddaug compare --shares` trains on."""

from kddaug_hf.commands.augment import augment
from kddaug_hf.commands.subset import subset
from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.progress import log
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.names import is_hub_id


def augmented_subset(corpus: Corpus, share: float, configs: list[str], seed: int) -> Corpus:
    """A subset in the work folder. Its `configs` are made again, as recorded, so no other image informs them."""
    sources = [corpus.configs[name] for name in imported_configs(corpus.configs)]
    folder = corpus.work / "subsets" / digest(sources, share, seed, [corpus.configs[name] for name in configs])
    log.info("Taking %g%% of the training images.", 100 * share)
    with processes().main_process_first():
        subset(corpus.name, folder, share, seed=seed, join=corpus.join)
    known = AugmentSettings.options()
    usable = known.keys() - ImportSettings.options().keys() - {"join"}
    for config in [name for name in configs if name not in Corpus(folder).configs]:
        record = corpus.configs[config]
        options = {name: value for name, value in record["settings"].items() if name in usable}
        models = [*options.get("teacher", ()), *options.get("in_domain_teacher", ())]
        named = [options.get(name) for name, (setting, _) in known.items() if setting.metadata.get("path")]
        if local := [name for name in [*models, *named] if name not in (None, "random") and not is_hub_id(name)]:
            raise KddaugError(
                f"`{config}` was made with {local[0]}, which is not on the Hub, so --shares cannot make it again. "
                "Use `kddaug subset`, `augment` and `compare` for each share."
            )
        augment(folder, **options | {"name": config, "seed": record["seed"]})
    return Corpus(folder)
