"""Which device and number format a run takes."""

import pytest
import torch
from accelerate import PartialState

from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype, number_format, processes


@pytest.fixture
def pretend(monkeypatch):
    """Sets the device that Accelerate has chosen, and what the CPU can do."""

    def set_hardware(device, *capabilities):
        monkeypatch.delenv("ACCELERATE_TORCH_DEVICE", raising=False)
        monkeypatch.setattr(PartialState(), "device", torch.device(device))
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(capabilities, True))
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)

    processes()
    return set_hardware


@pytest.mark.parametrize(
    ("device", "capabilities", "expected", "dtype"),
    [
        ("cpu", ["avx2", "avx512_bf16"], "bf16", torch.bfloat16),
        ("cpu", ["avx2"], "int8", torch.float32),
        ("cpu", ["neon"], "fp32", torch.float32),
        ("xpu", ["avx2", "avx512_bf16"], "fp32", torch.float32),
    ],
)
def test_the_default_format_suits_the_hardware_and_fp32_is_kept(pretend, device, capabilities, expected, dtype):
    pretend(device, *capabilities)
    assert number_format(None) == expected
    assert compute_dtype(None) == dtype
    assert number_format("fp32") == "fp32"


def test_a_cpu_that_is_held_to_avx2_takes_no_bfloat16(pretend, monkeypatch):
    pretend("cpu", "avx2", "avx512_bf16")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert number_format(None) == "int8"


@pytest.mark.parametrize(("device", "capability"), [("cpu", "neon"), ("cuda", "avx2")])
def test_int8_is_refused_where_it_cannot_run(pretend, device, capability):
    pretend(device, capability)
    with pytest.raises(KddaugError, match="x86 CPU with AVX2"):
        compute_dtype("int8")


def test_a_mac_uses_its_cpu_unless_asked_and_leaves_the_callers_device_alone(pretend, monkeypatch):
    pretend("mps", "neon")
    assert processes().device.type == "cpu"
    assert PartialState().device.type == "mps"
    with processes().main_process_first():
        assert processes().num_processes == 1

    monkeypatch.setenv("ACCELERATE_TORCH_DEVICE", "mps")
    assert processes().device.type == "mps"
    assert compute_dtype(None) == torch.float32
