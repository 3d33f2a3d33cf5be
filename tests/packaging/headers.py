"""Each public header compiles alone and warning-free in each language, and rejects bad types."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE_DIRECTORIES = [ROOT / "algos/include", ROOT / "core/include"]
WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wundef -Werror"
# The headers also serve programs in older standards than the library's own.
LANGUAGES = {
    **dict.fromkeys(("c11", "c17", "c2x"), ("gcc", "clang-22")),
    **dict.fromkeys(("c++11", "c++20", "c++23"), ("g++", "clang++-22")),
}

SOURCE_TEMPLATE = """
#include <fj.h>
typedef {type} element;
struct __attribute__((packed)) record {{ char other; element member; }};
int use(element *p, struct record *r);
int use(element *p, struct record *r)
{{
    (void)p, (void)r;
    int sum;
    fj_reduce({view}, FJ_SUM, FJ_SCALAR(&sum), FJ_OPTS(.flags = FJ_WRAP, .grain = 1));
    return sum + fj_sort(FJ_BYTES(r, 1), NULL);
}}
"""
VIEWS = [
    "FJ_ARRAY(p, 4)",
    "FJ_STRIDED(p, 4, -2)",
    "FJ_ARRAY_2D(p, 2, 2, 3)",
    "FJ_STRIDED_2D(p, 2, 2, 5, -2)",
    "FJ_SCALAR(p)",
    "FJ_FIELD(r, 4, member)",
]
WRONG_TYPES = ["char", "long double", "double *", "struct { int x; }"]


def get_diagnostics(compiler: str, standard: str, text: str, warnings: str = WARNINGS) -> str:
    language = "c++" if "++" in standard else "c"
    command = [compiler, f"-std={standard}", *warnings.split(), "-fsyntax-only", "-x", language]
    command += [*(f"-I{directory}" for directory in INCLUDE_DIRECTORIES), "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    return result.stderr or ("failed" if result.returncode else "")


def find_errors(compiler: str, standard: str) -> list[str]:
    headers = [
        path.relative_to(directory)
        for directory in INCLUDE_DIRECTORIES
        for path in directory.rglob("*.h")
        if path.parent.name != "detail"
    ]
    valid_sources = [f"#include <{header}>\n" for header in headers]
    # One translation unit for each type tests every view.
    all_views = "(" + ", (void)".join(["(void)0", *VIEWS[1:]]) + f", {VIEWS[0]})"
    valid_sources += [
        SOURCE_TEMPLATE.format(type=t, view=all_views) for t in ("double", "const short")
    ]
    errors = [
        error for text in valid_sources if (error := get_diagnostics(compiler, standard, text))
    ]
    # Without warnings, so that only a true error counts.
    return errors + [
        f"{view} accepts {wrong_type}"
        for wrong_type, view in [(t, VIEWS[0]) for t in WRONG_TYPES]
        + [("char", v) for v in VIEWS[1:]]
        if not get_diagnostics(
            compiler, standard, SOURCE_TEMPLATE.format(type=wrong_type, view=view), "-w"
        )
    ]


def main() -> None:
    has_failed = False
    for standard, compilers in LANGUAGES.items():
        for compiler in compilers:
            if not shutil.which(compiler):
                print(f"Not run: the header checks with {compiler}, which is not installed")
                continue
            for error in find_errors(compiler, standard):
                print(f"{compiler} -std={standard}: {error}")
                has_failed = True
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
