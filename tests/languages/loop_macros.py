"""usage: loop_macros.py BUILD. Tests the loop macros with each compiler, language and -O level."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(__file__).with_name("loop_macros_user.c")
INCLUDES = [f"-I{ROOT}/algos/include", f"-I{ROOT}/core/include"]
WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wundef -Werror"
GCC, CLANG, GXX, CLANGXX = "gcc -xc", "clang-22 -fblocks -xc", "g++ -xc++", "clang++-22 -xc++"
ALL_COMPILERS = [GCC, CLANG, GXX, CLANGXX]

BUILDS = [
    *(f"{GCC} {flags}" for flags in ("-O0 -std=c11", "-Og -fPIC", "-Os", "-O2 -flto", "-O3")),
    *(f"{CLANG} {flags}" for flags in ("-O0 -std=c11", "-O3 -g -std=c23")),
    *(f"{GXX} {flags}" for flags in ("-O0 -std=c++11", "-O3 -std=c++23 -fno-exceptions")),
    f"{CLANGXX} -O2 -g -std=c++20",
]

FUNCTION_TEMPLATE = """#include <fj.h>
struct point {{ int x; }};
double use(int n, double *y, double a, const double fixed, struct point p)
{{
    double total = 0;
    {statement};
    return total;
}}
"""
UNLISTED = "must_list_each_local_variable|'a' is not captured|'a' cannot be implicitly captured"
READ_ONLY = "read-only variable|const-qualified"
NAMES_65 = ", ".join(f"v{index}" for index in range(65))
# A statement, a pattern for its first error, and the compilers that reject it.
MISUSES = [
    ("FJ_FOR(i, 0, n, (y), y[i] = a)", UNLISTED, [GCC, f"{GCC} -O2", GXX, CLANGXX]),
    ("FJ_FOR_REDUCE(i, 0, n, (y), ((sum, total)), total += y[i] * a)", UNLISTED, [GCC]),
    ("FJ_FOR_2D(i, 0, n, j, 0, n, (y), y[i] = a)", UNLISTED, [GCC]),
    ("FJ_FOR(i, 0, n, (y), FJ_FOR(j, 0, 1, (y), y[i] = 1))", UNLISTED, [GCC]),
    ("FJ_FOR(i, 0, n, (y), y[i] = a)", "impossible constraint", [f"{GCC} -w"]),
    ("FJ_FOR(i, 0, n, (a), a = 1)", READ_ONLY, ALL_COMPILERS),
    ("FJ_FOR(i, 0, n, (), i++)", READ_ONLY, ALL_COMPILERS),
    ("FJ_FOR(i, 0, n, (y), if (y[i] > 0) break)", "break cannot leave", ALL_COMPILERS),
    ("FJ_FOR(i, 0, n, (), return 1)", "FJ_STOP_instead_of_return", ALL_COMPILERS),
    ("FJ_FOR(i, 0, n, y, y[i] = 1)", "parenthesized list", [GCC, CLANG]),
    ("FJ_FOR(i, 0, n, (y, p.x), y[i] = 1)", r"p\.x is not the name", [GCC, CLANG]),
    (f"int {NAMES_65}; FJ_FOR(i, 0, n, ({NAMES_65}), )", "at most 64", [GCC]),
    ("FJ_FOR_REDUCE(i, 0, n, (), ((mean, total)), )", "mean is not sum", ALL_COMPILERS),
    ("FJ_FOR_REDUCE(i, 0, n, (), (sum, total), )", "its own parentheses", [GCC, CLANG]),
    ("FJ_FOR_REDUCE(i, 0, n, (), (), )", "1 to 64 reductions", [GCC, CLANG]),
    ("FJ_FOR_REDUCE(i, 0, n, (), ((max, y)), )", "y does not have an arithmetic", [GCC, GXX]),
    ("FJ_FOR_REDUCE(i, 0, n, (), ((sum, fixed)), )", "fixed is const", [GCC, GXX]),
    ("FJ_FOR(i, 0, n, (y), y[i] = 1)", "-fblocks", ["clang-22 -xc"]),
]
VECTOR_ADDITION = r"addpd|fadd\s+v\d+\.2d"


def is_supported(compiler: str) -> bool:
    """Whether it is installed, and is not a GCC so old that it always creates trampolines."""
    if not shutil.which(compiler):
        return False
    return (
        compiler != "gcc" or int(run_command([compiler, "-dumpversion"]).stdout.split(".")[0]) >= 16
    )


def run_command(command: list[str], source: str = "") -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(
        command, input=source, env=environment, capture_output=True, text=True, check=False
    )


def compile_statement(compiler: str, statement: str) -> subprocess.CompletedProcess[str]:
    command = [*compiler.split(), *INCLUDES, "-S", "-o-", "-"]
    return run_command(command, FUNCTION_TEMPLATE.format(statement=statement))


def check_program(compiler: str) -> str:
    """The program passes, and has no segment that is both writable and executable."""
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory:
        output = f"{directory}/program"
        command = [*compiler.split(), *WARNINGS.split(), *INCLUDES, str(PROGRAM), f"-o{output}"]
        for step in ([*command, f"-L{build}", f"-Wl,-rpath,{build}", "-lfj"], [output]):
            if (result := run_command(step)).returncode != 0:
                return f"{step[0]} failed: {result.stdout}{result.stderr}"
        segments = run_command(["readelf", "-lW", output]).stdout
        return "" if "GNU_STACK" in segments and "RWE" not in segments else segments


def check_misuse(compiler: str, statement: str, pattern: str) -> str:
    result = compile_statement(compiler, statement)
    first_error = next((line for line in result.stderr.splitlines() if "error" in line), "")
    is_rejected = result.returncode != 0 and re.search(pattern, first_error)
    return "" if is_rejected else f"{statement}: expected /{pattern}/, got: {first_error}"


def check_vectorization(compiler: str) -> str:
    """The body has the only multiplication, so a packed one shows that the body is vectorized."""
    statement = "FJ_FOR_REDUCE(i, 0, n, (y), ((sum, total)), total += y[i] * y[i])"
    assembly = compile_statement(f"{compiler} -O3 -ffp-contract=off", statement).stdout
    blocks = re.split(r"^\.L\w+:", assembly, flags=re.MULTILINE)
    is_vectorized = any(
        re.search(r"mulpd|fmul\s+v\d+\.2d", block) and re.search(VECTOR_ADDITION, block)
        for block in blocks
    )
    return "" if is_vectorized else "the sum of squares is not vectorized"


def main() -> None:
    checks = [
        *(partial(check_program, compiler) for compiler in BUILDS),
        *(partial(check_vectorization, compiler) for compiler in ALL_COMPILERS),
        *(
            partial(check_misuse, compiler, statement, pattern)
            for statement, pattern, compilers in MISUSES
            for compiler in compilers
        ),
    ]
    missing = {name for check in checks if not is_supported(name := check.args[0].split()[0])}
    for name in sorted(missing):
        print(f"Not run: the loop macros with {name}, which is absent or too old")
    checks = [check for check in checks if check.args[0].split()[0] not in missing]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = [(check.args[0], pool.submit(check)) for check in checks]
    errors = [f"{compiler}: {error}" for compiler, result in results if (error := result.result())]
    print(*errors, f"{len(results)} checks, {len(errors)} failed", sep="\n")
    sys.exit(bool(errors) or not results)


if __name__ == "__main__":
    main()
