"""Builds the C core and ships the Score-P plugins' sources; everything else is declared in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

NATIVE = Path("scorep_sigclust/native")
PACKAGE_OF_HOOK = {"scorep": "recording/substrate", "probe": "analyses/latency/probe"}


class BuildWithHooks(build_py):
    """Users compile the plugins against their own Score-P, so the sources go into the package."""

    def run(self) -> None:
        super().run()
        for hook, package in PACKAGE_OF_HOOK.items():
            target = Path(self.build_lib, "scorep_sigclust", package, "source")
            self.mkpath(str(target))
            for path in Path("hooks", hook).glob("*.[ch]"):
                self.copy_file(str(path), str(target))


setup(
    cmdclass={"build_py": BuildWithHooks},
    ext_modules=[
        Extension(
            "scorep_sigclust.native._core",
            sources=sorted(str(path) for path in NATIVE.glob("*/*.c")),
            depends=sorted(str(path) for path in NATIVE.glob("*/*.h")),
            include_dirs=[str(NATIVE)],
            extra_compile_args=[
                "-std=gnu11",
                "-O3",
                "-fno-math-errno",
                "-ffp-contract=off",  # or clock corrections would round differently from the OTF2 library's
                "-fno-tree-slp-vectorize",  # packing frames into vectors slows the fast loop by a fifth
                "-fvisibility=hidden",
            ],
        )
    ],
)
