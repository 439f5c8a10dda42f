"""Builds the C core; everything else is declared in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("scorep_sigclust/native")

setup(
    ext_modules=[
        Extension(
            "scorep_sigclust.native._core",
            sources=sorted(str(path) for path in NATIVE.glob("*.c")),
            depends=sorted(str(path) for path in NATIVE.glob("*.h")),
            # Contraction would round clock corrections differently from the OTF2 library.
            extra_compile_args=[
                "-std=gnu11",
                "-O3",
                "-fno-math-errno",
                "-ffp-contract=off",
                "-fvisibility=hidden",
            ],
        )
    ]
)
