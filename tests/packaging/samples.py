"""usage: samples.py BUILD. Compiles the manual's code samples, and links the complete programs.

Those on the two pages that a new user reads first are run as well.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md")), ROOT / "bench/README.md"]
FIRST_PAGES = [ROOT / "README.md", ROOT / "docs/getting-started.md"]
INCLUDES = [
    *ROOT.glob("algos/**/include"),
    *(ROOT / n for n in ("core/include", "bench", "bench/peers")),
]
WARNINGS = ["-Wall", "-Werror", "-Wno-unused-function", "-Wno-unknown-pragmas"]
COMPILERS = {
    "c": (os.environ.get("CC", "cc"), ".c"),
    "cpp": (os.environ.get("CXX", "c++"), ".cpp"),
    "fortran": ("gfortran", ".f90"),
}
STANDARDS = {"c": ["-std=gnu2x"], "cpp": ["-std=gnu++23"]}
SAMPLE = re.compile(r"^ *```(c|cpp|fortran|python)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def check_sample(page: Path, line: int, language: str, code: str, build: Path) -> bool:
    compiler, suffix = COMPILERS[language]
    uses_mpi = "<fj/mpi.h>" in code
    compiler = "mpicc" if uses_mpi else compiler
    if compiler == "false" or not shutil.which(compiler.split()[0]):
        print(f"Not run: the samples in {language}, which require {compiler}")
        return True
    with tempfile.TemporaryDirectory() as directory:
        line_directive = "" if language == "fortran" else f'#line {line} "{page}"\n'
        Path(directory, "sample" + suffix).write_text(line_directive + code)
        command = [*compiler.split(), *WARNINGS, *(f"-I{path}" for path in INCLUDES)]
        if "clang" in subprocess.check_output([*compiler.split(), "--version"], text=True):
            command.append("-fblocks")
        command += [*STANDARDS.get(language, []), "sample" + suffix]
        is_program = re.search(r"^(int main\(|program )", code, re.MULTILINE) and not uses_mpi
        link = [f"-L{build}", f"-Wl,-rpath,{build}", "-lfj", "-lm", "-pthread", "-fopenmp"]
        steps = [command + (link if is_program else ["-c"])]
        if is_program and page in FIRST_PAGES:
            steps.append(["./a.out"])
        return all(subprocess.call(step, cwd=directory) == 0 for step in steps)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    results = []
    for page in PAGES:
        text = page.read_text()
        for sample in SAMPLE.finditer(text):
            line = text.count("\n", 0, sample.start()) + 2
            if sample[1] == "python":
                ast.parse(sample[2], f"{page}:{line}")
                continue
            results.append(check_sample(page, line, sample[1], sample[2], build))
            print("ok    " if results[-1] else "FAILED", f"{page.relative_to(ROOT)}:{line}")
    sys.exit(not (results and all(results)))


if __name__ == "__main__":
    main()
