import numpy as np
import pytest

import wavesmith

SCALE = """
define amdgpu_kernel void @scale(ptr addrspace(1) %data, float %factor) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %data, i32 %id
  %old = load float, ptr addrspace(1) %at
  %new = fmul float %old, %factor
  store float %new, ptr addrspace(1) %at
  ret void
}
"""


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
def test_a_kernel_updates_a_strided_array_in_place(mcpu):
    data = np.arange(16, dtype=np.float32)
    code = wavesmith.assemble(wavesmith.disassemble(wavesmith.compile(SCALE, mcpu)))
    wavesmith.run(code, 1, 8, [data[::2], np.float32(3)])
    assert data[:5].tolist() == [0, 1, 6, 3, 12]


def test_a_fault_names_the_lane():
    code = wavesmith.compile(SCALE, "gfx1100")
    with pytest.raises(wavesmith.Fault, match="lane 4"):
        wavesmith.run(code, 1, 8, [np.zeros(4, np.float32), np.float32(3)])


def test_a_python_number_is_refused():
    with pytest.raises(TypeError, match="np.int32"):
        wavesmith.run(wavesmith.compile(SCALE, "gfx1100"), 1, 1, [None, 3.0])


def test_an_error_has_its_line():
    with pytest.raises(wavesmith.Error, match="<input>:6"):
        wavesmith.compile(SCALE.replace("fmul", "fmull"), "gfx1100")


def test_fix_repairs_what_check_finds():
    text = "global_load_dword v0, v0, s[0:1]\nv_mov_b32 v1, v0\n"
    assert [finding.is_error for finding in wavesmith.check(text, "gfx942")] == [True]
    fixed = wavesmith.fix(text, "gfx942")
    assert "s_waitcnt" in fixed and wavesmith.check(fixed, "gfx942") == []


def test_an_unsupported_front_end_is_told_the_supported_ones():
    from wavesmith._versions import require

    with pytest.raises(wavesmith.Error, match="is not supported; use 0.1 or 0.2"):
        require("numpy", ("0.1", "0.2"))
