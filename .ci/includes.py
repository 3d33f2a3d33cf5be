"""Checks that each directory includes only lower layers, and that include guards are unique."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_SUFFIXES = (".c", ".h", ".cpp", ".hpp", ".def")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
GUARD = re.compile(r"^#ifndef (\w+)\n#define \1$", re.MULTILINE)

PUBLIC_DIRECTORIES = ["core/include/", "algos/include/", "algos/mpi/include/"]
BASE = ["core/include/", "core/base/"]
# macros.h, prefetch.h and stream.h depend on nothing, so any file of algos/ may use them.
COMMON = [
    "core/include/",
    "core/base/macros.h",
    "core/engine.h",
    "algos/include/",
    "algos/common/",
    "algos/simd/prefetch.h",
    "algos/simd/stream.h",
]
FAMILIES = ["algos/histogram/", "algos/reduce/", "algos/scan/", "algos/sort/"]

# The path prefixes that each layer may include besides its own. The longest matching key applies.
LAYERS: dict[str, list[str]] = {
    "core/include/": [],
    "core/base/": ["core/include/"],
    "core/scheduler/": BASE,
    "core/engine.h": BASE,
    "core/loop/": [*BASE, "core/scheduler/", "core/engine.h"],
    "algos/include/": ["core/include/"],
    # The vector types depend on the element type that a template is built for.
    "algos/simd/": ["algos/common/element.h"],
    "algos/common/": [*COMMON, "algos/simd/"],
    "algos/loop/": COMMON,
    **dict.fromkeys(FAMILIES, COMMON),
    **{f"{family}kernels/": [*COMMON, family, "algos/simd/"] for family in FAMILIES},
    **dict.fromkeys(["algos/index/", "algos/keys/", "algos/select/"], [*COMMON, "algos/sort/"]),
    "algos/mpi/include/": PUBLIC_DIRECTORIES,
    # A separate library, to which libfj's hidden symbols are unavailable.
    "algos/mpi/": [*PUBLIC_DIRECTORIES, "algos/common/mpi_helpers.h"],
    "algos/common/mpi_helpers.h": ["algos/common/", "core/base/fp_control.h"],
}


def resolve_public_header(name: str) -> str | None:
    """Returns the path of <name>, or None for a system header."""
    paths = (directory + name for directory in PUBLIC_DIRECTORIES)
    return next((path for path in paths if (ROOT / path).is_file()), None)


def find_layer_violations(file: Path) -> list[str]:
    source = str(file.relative_to(ROOT))
    if not source.startswith(("core/", "algos/")):
        return []
    layer = max((key for key in LAYERS if source.startswith(key)), key=len, default="")
    if not layer:
        return [f"{source}: its directory is not in LAYERS, in .ci/includes.py"]
    allowed = (layer, *LAYERS[layer])
    violations = []
    for line_number, line in enumerate(file.read_text().splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        delimiter, name = match.groups()
        is_full_path = ".." not in name and (ROOT / name).is_file()
        header = name if is_full_path else resolve_public_header(name)
        location = f"{source}:{line_number}"
        if delimiter == '"' and not is_full_path:
            violations.append(f'{location}: "{name}" is not a path from the project root')
        elif header and not header.startswith(allowed):
            violations.append(f"{location}: includes {header}; {layer} allows {' '.join(allowed)}")
    return violations


def find_duplicate_guards(selected_files: list[Path], all_files: list[Path]) -> list[str]:
    """Reports each guard of `selected_files` that another of `all_files` also uses."""
    headers_by_guard = defaultdict(list)
    for file in all_files:
        if file.suffix in (".h", ".hpp", ".def") and (match := GUARD.search(file.read_text())):
            headers_by_guard[match[1]].append(file)
    return [
        f"include guard {guard} is in {' and '.join(str(h.relative_to(ROOT)) for h in headers)}"
        for guard, headers in headers_by_guard.items()
        if len(headers) > 1 and set(headers) & set(selected_files)
    ]


def find_include_errors(selected_files: list[Path], all_files: list[Path]) -> list[str]:
    sources = [file for file in selected_files if file.suffix in SOURCE_SUFFIXES]
    violations = [violation for file in sources for violation in find_layer_violations(file)]
    return violations + find_duplicate_guards(sources, all_files)
