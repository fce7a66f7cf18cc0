"""The installed package, against the command that came in the same wheel."""

import array
import json
import mmap
import pickle
import shutil
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import pytest
import spirel

ROOT = Path(__file__).parents[3]
COMMAND = shutil.which("spirel", path=sysconfig.get_path("scripts"))
LIGHTING_TEXT = (ROOT / "examples/lighting.spvasm").read_text(encoding="utf-8")
BLUR_TEXT = (ROOT / "crates/spirel/examples/blur.spvasm").read_text(encoding="utf-8")
LIGHTING, BLUR = spirel.assemble(LIGHTING_TEXT), spirel.assemble(BLUR_TEXT)


def command(data, *args):
    return subprocess.run([COMMAND, *args, "-"], input=data, stdout=subprocess.PIPE, check=True).stdout


def test_the_command_is_native_and_of_the_same_version():
    assert not Path(COMMAND).read_bytes().startswith(b"#!")
    assert subprocess.check_output([COMMAND, "--version"], text=True).split() == ["spirel", spirel.__version__]


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-O"],
        ["-Os", "--strip-debug", "--preserve-bindings"],
        ["--float", "exact", "-O", "--scalar-block-layout"],
        ["--switch-descriptorset", "0:3", "--compact-ids"],
    ],
)
def test_optimize_gives_the_commands_bytes(flags):
    expected = command(LIGHTING, "opt", "--target-env=vulkan1.3", *flags, "-o", "-")
    assert spirel.optimize(LIGHTING, target_env="vulkan1.3", flags=flags) == expected


def test_any_buffer_goes_in():
    expected = command(LIGHTING, "opt", "-O", "-o", "-")
    mapped = mmap.mmap(-1, len(LIGHTING))
    mapped.write(LIGHTING)
    swapped = array.array("I", LIGHTING)
    swapped.byteswap()
    unaligned = memoryview(b"x" + LIGHTING)[1:]
    strided = memoryview(bytes(byte for byte in LIGHTING for _ in range(2)))[::2]
    for data in [LIGHTING, bytearray(LIGHTING), array.array("I", LIGHTING), mapped, swapped, unaligned, strided]:
        assert spirel.optimize(data) == expected
    for wrong in ["shader.spv", 20, None]:
        with pytest.raises(TypeError):
            spirel.optimize(wrong)


def test_text_goes_both_ways():
    assert command(LIGHTING_TEXT.encode(), "as", "-o", "-") == LIGHTING
    assert spirel.assemble("\ufeff" + BLUR_TEXT.replace("\n", "\r\n")) == BLUR
    assert spirel.disassemble(BLUR) == command(BLUR, "dis").decode()
    raw = spirel.disassemble(BLUR, friendly_names=False, header=False, offsets=True)
    assert raw == command(BLUR, "dis", "--raw-id", "--no-header", "--offsets").decode()
    odd = spirel.assemble(b'%7 = OpString "\xff \xe5\x90\x8d"', "vulkan1.0", preserve_numeric_ids=True)
    assert spirel.assemble(spirel.disassemble(odd), preserve_numeric_ids=True) == odd


def test_specialize_freezes_constants():
    expected = command(BLUR, "opt", "--specialize=0:4 1:true", "-O", "-o", "-")
    assert spirel.specialize(BLUR, {0: 4, 1: True}) == spirel.specialize(BLUR, {0: "0x4", 1: True}) == expected
    with pytest.raises(spirel.Error, match="does not fit"):
        spirel.specialize(BLUR, {0: 1.5})


def test_link(tmp_path):
    def library(name):
        return spirel.assemble(f"""OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
            OpDecorate %v LinkageAttributes "{name}" Export
            %int = OpTypeInt 32 0 %pointer = OpTypePointer Private %int %v = OpVariable %pointer Private""")

    (tmp_path / "a.spv").write_bytes(library("a"))
    expected = command(library("b"), "link", "--create-library", "-o", "-", tmp_path / "a.spv")
    assert spirel.link(map(library, "ab"), create_library=True) == expected
    with pytest.raises(spirel.Error, match="main"):
        spirel.link([BLUR, BLUR])


def test_reflect_and_run_give_the_commands_json():
    assert spirel.reflect(LIGHTING) == json.loads(command(LIGHTING, "reflect", "--json"))
    expected = json.loads(command(BLUR, "run", "--json", "--seed=3"))
    assert spirel.run(BLUR, seed=3) == expected != spirel.run(BLUR)
    assert spirel.run(BLUR, job=json.loads(command(BLUR, "run", "--seed=3", "--write-job=-"))) == expected


def test_equiv_gives_a_job_that_shows_the_difference():
    assert spirel.equiv(BLUR, spirel.optimize(BLUR))
    wrong = spirel.assemble(BLUR_TEXT.replace("OpFAdd", "OpFSub"))
    found = spirel.equiv(BLUR, wrong)
    assert not found and found.verdict == "different"
    assert spirel.run(BLUR, job=found.job)["outputs"] != spirel.run(wrong, job=found.job)["outputs"]


@pytest.mark.parametrize("job", [spirel.validate, spirel.optimize])
def test_an_invalid_module_raises_with_its_diagnostics(job):
    with pytest.raises(spirel.ValidationError) as caught:
        job(spirel.assemble(BLUR_TEXT.replace("OpFAdd", "OpIAdd")))
    # Worker processes send their exceptions home this way.
    error = pickle.loads(pickle.dumps(caught.value))
    first = error.diagnostics[0]
    assert first.severity == "error" and "OpIAdd" in first.instruction.text and first.message in str(error)
    with pytest.raises(spirel.ValidationError) as caught:
        job(b"not a module")
    assert caught.value.diagnostics[0].rule == "encoding"


def test_the_environment_and_the_flags_set_the_rules():
    assert spirel.validate(BLUR, "vulkan1.3") is None
    for options in [
        {"target_env": "vulkan1.0"},
        {"flags": ["--target-env=vulkan1.0"]},
        {"flags": ["--max-id-bound=3"]},
    ]:
        with pytest.raises(spirel.ValidationError):
            spirel.validate(BLUR, **options)


def test_mistakes_are_named():
    with pytest.raises(spirel.AssemblyError, match="OpCapability") as caught:
        spirel.assemble("\n  OpCapabilty Shader")
    assert (caught.value.line, caught.value.column) == (2, 3)
    with pytest.raises(ValueError, match="vulkan9"):
        spirel.optimize(BLUR, "vulkan9")
    with pytest.raises(spirel.UsageError, match="--fast"):
        spirel.optimize(BLUR, flags=["--fast"])
    with pytest.raises(spirel.UsageError, match="sequence"):
        spirel.optimize(BLUR, flags="-O")


def test_other_threads_run_during_a_call():
    endless = spirel.specialize(BLUR, {0: 2**31}, flags=[])
    order, interval = [], sys.getswitchinterval()

    def work():
        with pytest.raises(spirel.Error):
            spirel.run(endless, max_steps=20_000_000)
        order.append("call")

    # Python itself then never takes the GIL from a thread.
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        order.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["main", "call"]
