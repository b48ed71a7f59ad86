"""What goes wrong while a stored file is read, as the user sees it."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, command

import pacgym

WITNESS = ROOT / "tests" / "stored" / "1" / "audit" / "witness.npz"


@pytest.mark.parametrize(("header", "cause"), [("{}", KeyError), ("{", ValueError)])
def test_the_error_about_a_damaged_file_has_its_cause(header, cause):
    np.savez("lie.npz", header=header)
    with pytest.raises(pacgym.InputError, match=r"lie\.npz .* damaged") as raised:
        pacgym.replay("lie.npz")
    assert isinstance(raised.value.__cause__, cause)


def test_a_lack_of_memory_is_not_blamed_on_the_file(monkeypatch, capsys):
    def exhausted(file):
        raise MemoryError

    monkeypatch.setattr(np.lib.format, "read_array", exhausted)
    with pytest.raises(MemoryError):
        pacgym.replay(WITNESS)
    status, _, err = command(capsys, "replay", WITNESS)
    assert (status, err) == (2, "pacgym: there is not enough memory for input of this size\n")


def test_an_array_that_states_a_shape_beyond_its_file_is_damage():
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**58,)}
    with zipfile.ZipFile("lie.npz", "w") as archive, archive.open("header.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(pacgym.InputError, match=r"damaged .*larger than the file"):
        pacgym.replay(Path("lie.npz"))
