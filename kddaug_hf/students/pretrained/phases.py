"""How a pretrained network is tuned where the user sets nothing."""

from dataclasses import replace

from kddaug_hf.models.answering import TuningDefaults
from kddaug_hf.training.phase import Phase

_GROWTH_FOR_FULL_RATE = 4  # New rows for each original one.


def tuning_phase(defaults: TuningDefaults) -> Phase:
    return Phase(
        epochs=defaults.epochs,
        batch_size=defaults.batch_size,
        learning_rate=defaults.learning_rate,
        rows_per_image=defaults.rows_per_picture,
        gradient_norm=1.0,
        warmup_share=0.05,
    )


def augmented_tuning_phase(defaults: TuningDefaults, original_rows: int, new_rows: int) -> Phase:
    """With few new rows the phase mostly repeats the original ones, which at the full rate would overfit them."""
    share = min(1, new_rows / (_GROWTH_FOR_FULL_RATE * original_rows))
    phase = replace(tuning_phase(defaults), epochs=defaults.augmented_epochs)
    if defaults.muon_rate:
        phase = replace(phase, uses_muon=True, learning_rate=defaults.muon_rate, decay_share=0.8)
    return replace(phase, learning_rate=share * phase.learning_rate)
