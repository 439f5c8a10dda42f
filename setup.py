"""Builds the C core and ships the substrate's source; everything else is declared in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_py import build_py

NATIVE = Path("scorep_sigclust/native")
SUBSTRATE = Path("hooks/scorep")


class BuildWithSubstrate(build_py):
    """Users compile the substrate against their own Score-P, so its source goes into the package."""

    def run(self) -> None:
        super().run()
        target = Path(self.build_lib, "scorep_sigclust/recording/substrate/source")
        self.mkpath(str(target))
        for path in SUBSTRATE.glob("*.[ch]"):
            self.copy_file(str(path), str(target))


setup(
    cmdclass={"build_py": BuildWithSubstrate},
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
