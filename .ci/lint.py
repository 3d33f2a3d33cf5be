"""Runs the format and lint checks on the given paths, or on every file that git does not ignore."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from includes import find_include_errors

ROOT = Path(__file__).resolve().parent.parent
Command = list[str]


def list_project_files() -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def read_compile_flags(build: Path) -> dict[Path, list[Command]]:
    """Maps each source to the flags of each of its compilations."""
    flag_sets = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        flags = []
        for word in shlex.split(entry["command"].replace("-isystem ", "-isystem")):
            if word.startswith("-I"):
                flags.append(f"-I{(build / word[2:]).resolve()}")
            elif word.startswith(("-D", "-std", "-m", "-isystem", "-fopenmp", "-pthread")):
                flags.append(word)
        flag_sets[(build / entry["file"]).resolve()].append(flags)
    return flag_sets


def select_instances(flag_sets: list[Command]) -> list[Command]:
    """For a template, selects a 32-bit integer on its highest tier and a float on the next."""

    def find_instance(types: str, tiers: str) -> Command:
        preferred_defines = [
            {f"-DELEM_{element}", f"-DTIER_NAME={tier}"}
            for element in types.split()
            for tier in tiers.split()
        ]
        return next(
            (flags for pair in preferred_defines for flags in flag_sets if pair <= set(flags)),
            flag_sets[0],
        )

    integer = find_instance("I32 U32 U8", "avx512 avx2 baseline")
    floating_point = find_instance("F64 U64 U16", "avx2 baseline avx512")
    return [integer] if integer == floating_point else [integer, floating_point]


def find_including_source(header: Path, sources: list[Path]) -> list[Path]:
    """A header is checked through the nearest source that includes it."""
    include = re.compile(rf'#include [<"](.*/)?{re.escape(header.name)}[>"]')
    nearest_first = sorted(sources, key=lambda path: -len(os.path.commonprefix([path, header])))
    return [path for path in nearest_first if include.search(path.read_text())][:1]


def get_tidy_commands(files: list[Path], build: Path) -> list[Command]:
    flag_sets = read_compile_flags(build)
    built_sources = [path for path in flag_sets if path.exists() and build not in path.parents]
    sources = {path for path in files if path.suffix in (".c", ".cpp")}
    for header in (path for path in files if path.suffix in (".h", ".hpp")):
        sources.update(find_including_source(header, built_sources))
    standards = {".c": "-std=c23", ".cpp": "-std=c++23"}
    default_flags = ["-D_GNU_SOURCE", f"-I{ROOT}/algos/include", f"-I{ROOT}/core/include"]
    # The analyzer's default budget for each function takes ten minutes over the whole tree.
    budget = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=15000"]
    return [
        ["clang-tidy-22", "--quiet", str(source), "--", "-fblocks", *flags, *budget]
        # The longest first, so that the cores finish together.
        for source in sorted(sources, key=lambda path: (path.suffix, path.stat().st_size))[::-1]
        for flags in select_instances(
            flag_sets.get(source, [[standards[source.suffix], *default_flags]])
        )
    ]


def get_file_commands(command: str, files: list[Path]) -> list[Command]:
    return [[*command.split(), *map(str, files)]] if files else []


def run_check(command: Command) -> bool:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="reformat instead of checking")
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", type=Path, nargs="*", help="files or directories")
    options = parser.parse_args()
    selected_paths = {path.resolve() for path in options.paths} or {ROOT}
    if missing := [str(path) for path in selected_paths if not path.exists()]:
        sys.exit(f"no such file: {' '.join(missing)}")
    all_files = list_project_files()
    files = [path for path in all_files if selected_paths & {path, *path.parents}]
    code = [path for path in files if path.suffix in (".c", ".h", ".cpp", ".hpp")]
    python = [path for path in files if path.suffix == ".py"]
    shell = [path for path in files if path.suffix == ".sh" or path.name == "run"]

    if options.format:
        commands = get_file_commands("clang-format-22 -i", code) + get_file_commands(
            "ruff format", python
        )
    else:
        commands = [
            *get_file_commands("clang-format-22 --dry-run --Werror", code),
            *get_file_commands("ruff format --diff", python),
            *get_file_commands("ruff check", python),
            *get_file_commands("mypy --config-file .mypy.ini", python),
            *get_file_commands("shellcheck --external-sources", shell),
            *get_tidy_commands(code, options.build.resolve()),
        ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failure_count = list(pool.map(run_check, commands)).count(False)
    include_errors = [] if options.format else find_include_errors(files, all_files)
    for error in include_errors:
        print(error)
    print(
        f"{len(files)} files, {len(commands)} commands, {failure_count} failed, "
        f"{len(include_errors)} include errors"
    )
    sys.exit(failure_count > 0 or len(include_errors) > 0)


if __name__ == "__main__":
    main()
