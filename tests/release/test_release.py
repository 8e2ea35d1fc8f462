# SPDX-License-Identifier: BSD-3-Clause
"""Builds the last commit from scratch in each way that it is shipped. It takes minutes."""

import shutil

import pytest

from harness.installation import Installation, output_of, run_example
from harness.paths import ROOT

PARENT = """
project('parent', 'c')
executable('forward', 'examples/forward.c',
    dependencies: dependency('libxdpburst', fallback: 'xdpburst'))
"""


def configure(source, *options):
    output_of("meson", "setup", source / "build", source, *options)
    return source / "build"


def clone(directory):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    output_of("git", "clone", "--quiet", ROOT.as_uri(), directory)
    return directory


def unpack_tarball(directory):
    checkout = clone(directory.with_name("checkout"))
    build = configure(checkout, "-Dtests=false")
    output_of("meson", "dist", "-C", build, "--no-tests")
    [tarball] = (build / "meson-dist").glob("*.tar.xz")
    directory.mkdir()
    output_of("tar", "-x", "-f", tarball, "-C", directory, "--strip-components=1")
    shutil.rmtree(checkout)
    return directory


@pytest.mark.parametrize("fetch", [clone, unpack_tarball])
def test_the_installed_command_needs_no_sources(tmp_path, fetch):
    source = fetch(tmp_path / "source")
    build = configure(source, "-Dtests=false", "--buildtype=release", f"--prefix={tmp_path}/usr")
    output_of("meson", "install", "-C", build)
    shutil.rmtree(source)
    verdicts = Installation(tmp_path / "usr").filter_a_capture(tmp_path)
    assert verdicts == {"xdp_drop": 1, "xdp_pass": 2}


def test_it_is_a_meson_subproject(tmp_path):
    source = clone(tmp_path / "subprojects" / "xdpburst")
    shutil.copytree(source / "doc" / "examples", tmp_path / "examples")
    (tmp_path / "meson.build").write_text(PARENT)
    build = configure(tmp_path, "--force-fallback-for=xdpburst")
    output_of("meson", "compile", "-C", build)
    includes = ["-idirafter", f"/usr/include/{output_of('cc', '-print-multiarch').strip()}"]
    obj = tmp_path / "drop.o"
    clang = shutil.which("clang-19") or "clang"
    output_of(
        clang, "-target", "bpf", "-O2", *includes, "-c", source / "bpf_progs/drop.c", "-o", obj
    )
    assert "xdp_drop" in run_example(build / "forward", obj)
