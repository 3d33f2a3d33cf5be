"""usage: publish.py BUILD DOCS [--render]

Copies the results that `./run performance` left in BUILD/performance/ to DOCS/performance/, and
regenerates the charts and the marked part of DOCS/performance.md. With --render, it regenerates
them from the results that are already in DOCS/performance/.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import charts
from results import Case, read_cases

BEGIN = "<!-- ./run performance writes from here -->"
END = "<!-- to here -->"

# The cases of the README's chart.
HEADLINES = {
    "histogram/modulo-64/i32/2e8": "Count 200M int32 into 64 buckets",
    "histogram/uniform-100/f64/1e8": "Count 100M doubles into 100 bins",
    "histogram/edges-1000/f64/1e7": "Count 10M doubles into uneven bins",
    "reduce/sum/f64/1e8": "Sum 100M doubles",
    "sort/uniform/u32/1e7": "Sort 10M uint32",
    "sort/uniform/f64/1e7": "Sort 10M doubles",
    "sort/argsort/f64/1e7": "Stable argsort of 10M doubles",
}

# The cases in each family's table, which the headlines join.
FEATURED = {
    "task/fib32/all threads": "Fibonacci(32), a fork at every call",
    "task/queens12": "12 queens",
    "task/submit from 1 thread/1e6": "Submit 1M tasks from one thread",
    "loop/saxpy/1e4": "saxpy of 10,000 floats",
    "loop/saxpy/1e6": "saxpy of 1M floats",
    "loop/heavy start costs/1e5": "Loop with all its cost in the first 1%",
    "program/conjugate gradient/1e4": "Conjugate gradient, 10,000 unknowns",
    "program/conjugate gradient/1e6": "Conjugate gradient, 1M unknowns",
    "program/k-means/2e5": "k-means, 200,000 points",
    "program/n-body/2e3": "n-body, 2,000 bodies",
    "program/particle deposit, 2 MB grid/4e6": "Deposit 4M particles on a 2 MB grid",
    "program/four statistics/1e7": "Four statistics of 10M doubles in one pass",
    "application/genomics": "Genomics",
    "application/signal processing": "Signal processing",
    "application/mesh simulation": "Mesh simulation",
    "application/machine learning": "Machine-learning statistics",
    "application/finance": "Finance",
    "histogram/image/rgb8/12mp/smooth": "Three channels of a smooth 12 MP image",
    "keys/unique/1e4-distinct/u64/1e7": "10,000 distinct keys among 10M",
    "keys/aggregate/1e4-distinct/u64/1e7": "Four aggregates of 10M rows by 10,000 keys",
    "index/gather/u32/1e7": "Gather 10M uint32",
    "index/search/1e6-keys/u32/3e6": "Search 1M keys for 3M values",
    "index/merge/f64/1e7": "Merge 10M doubles",
    "sort/pairs/u64/1e7": "Stable sort of 10M pairs of uint64",
    "reduce/exact-sum/f64/1e8": "Correctly rounded sum of 100M doubles",
    "reduce/sum/f64/1e5": "Sum 100,000 doubles",
    "reduce/variance/f64/1e8": "Variance of 100M doubles",
    "scan/sum/u32/1e6": "Prefix sums of 1M uint32",
    "scan/sum/f64/1e6": "Prefix sums of 1M doubles",
    "scan/sum/f64/1e8": "Prefix sums of 100M doubles",
    "sort/median/f64/1e7": "Median of 10M doubles",
} | HEADLINES

CONDA_PEERS = [
    "tbb",
    "libhwy",
    "numpy",
    "fast-histogram",
    "boost-histogram",
    "polars",
    "python-duckdb",
]
DEBIAN_PEERS = {
    "libomp5-*": "libomp",
    "libtbb-dev": "tbb",
    "libhwy-dev": "libhwy",
    "python3-numpy": "numpy",
    "libips4o-dev": "ips4o",
    "libpthreadpool-dev": "pthreadpool",
    "librust-rayon-dev": "rayon",
}


def capture_output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def get_peer_versions(build: Path) -> str:
    versions = {}
    for package, name in DEBIAN_PEERS.items():
        if installed := capture_output(
            "dpkg-query", "-W", "-f", "${source:Upstream-Version} ", package
        ).split():
            versions[name] = installed[-1]
    # The environment of newer peers is the one whose interpreter the harness was given.
    commands = (build / "compile_commands.json").read_text()
    if prefix := re.search(r'BENCH_PYTHON=\\"([^"]*)/bin/python3', commands):
        for path in Path(prefix[1], "conda-meta").glob("*.json"):
            name, version, _ = path.stem.rsplit("-", 2)
            if name in CONDA_PEERS:
                versions[name] = version
    if java := capture_output("javac", "--version"):
        versions["Java"] = java.split()[1]
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def describe_machine(build: Path, cases: list[Case]) -> list[list[str]]:
    cpu = dict(re.findall(r"^\s*([^:\n]+):[ \t]*(.*)$", capture_output("lscpu"), re.MULTILINE))
    caches = ", ".join(
        f"{key[:-6]} {value}" for key, value in cpu.items() if key.endswith(" cache")
    )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    command = json.loads((build / "compile_commands.json").read_text())[0]["command"].split()
    compiler = capture_output(command[command[0].endswith("ccache")], "--version").partition("\n")[
        0
    ]
    skipped = {
        entry.label for case in cases for entry in case.measurements if entry.role == "skipped"
    }
    model = f"{cpu.get('Model name')} (family {cpu.get('CPU family')}, model {cpu.get('Model')})"
    virtualization = ", in a virtual machine" if "Hypervisor vendor" in cpu else ""
    return [
        ["CPU", f"{model}, {cpu.get('CPU(s)')} CPUs{virtualization}"],
        ["Caches and memory", f"{caches}; {memory:.0f} GiB"],
        ["Threads and tier", f"{cases[0].thread_count}, {cases[0].tier}"],
        ["Compiler", compiler],
        ["Peers", get_peer_versions(build)],
        ["Peers that were absent", ", ".join(sorted(skipped)) or "none"],
    ]


def format_table(header: list[str], rows: list[list[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]] + [""]


def format_results(labelled_cases: list[tuple[str, Case]]) -> list[str]:
    rows = [
        [
            label,
            case.libfj.summary,
            f"{case.reference.summary}, {case.reference.library_name}",
            f"{case.speedup:.2f}",
        ]
        for label, case in labelled_cases
        if case.reference
    ]
    return format_table(["Case", "libfj", "Reference", "Speed-up"], rows)


def write_chart(directory: Path, name: str, description: str, svg: str) -> str:
    """Returns the Markdown link to the chart."""
    (directory / f"{name}.svg").write_text(svg)
    return f"[{description}]({directory.name}/{name}.svg)"


def render_family(directory: Path, family: str, cases: list[Case]) -> list[str]:
    title = f"{family.capitalize()}: speed-up over each case's reference"
    lines = [f"## {family.capitalize()}", ""]
    lines += format_results(
        [(FEATURED[case.name], case) for case in cases if case.name in FEATURED]
    )
    lines += ["!" + write_chart(directory, family, title, charts.draw_speedups(title, cases)), ""]
    if grain_cases := [case for case in cases if charts.get_fixed_grains(case)]:
        link = write_chart(
            directory, "grain", "A second chart", charts.draw_grain_chart(grain_cases)
        )
        lines += [f"{link} compares the tuned call with fixed grains and OpenMP's schedules.", ""]
    return lines


def render_losses(cases: list[Case]) -> list[str]:
    losses = sorted((case for case in cases if case.is_slower_than_peer), key=lambda c: c.speedup)
    worst = [(f"`{case.name}`", case) for case in losses if case.element_count > 1000][:10]
    return [
        "## Where libfj loses",
        "",
        f"A peer is faster in {len(losses)} of the {len(cases)} cases that have a reference,",
        f"and by over a tenth in {sum(case.speedup < 0.9 for case in losses)}.",
        "These are the worst above 1,000 elements:",
        "",
        *format_results(worst),
    ]


def render_results(directory: Path) -> list[str]:
    cases = [case for case in read_cases(directory / "native.csv") if case.reference]
    machine = json.loads((directory / "machine.json").read_text())
    headlines = [(HEADLINES[case.name], case) for case in cases if case.name in HEADLINES]
    title = f"Time on {cases[0].thread_count} threads, beside the fastest peer or memory bandwidth"
    links = [f"[{path.name}]({directory.name}/{path.name})" for path in directory.glob("*.csv")]
    lines = [
        "!" + write_chart(directory, "headline", title, charts.draw_headline(title, headlines)),
        "",
        f"Every case and implementation is in {' and '.join(sorted(links))}.",
        "",
        "## The machine",
        "",
        *format_table(["", ""], machine),
    ]
    for family in dict.fromkeys(case.family for case in cases):
        lines += render_family(directory, family, [case for case in cases if case.family == family])
    return lines + render_losses(cases)


def import_results(build: Path, directory: Path) -> None:
    machine = describe_machine(build, read_cases(build / "performance/native.csv"))
    (directory / "machine.json").write_text(json.dumps(machine, indent=2) + "\n")
    for path in directory.glob("*.csv"):
        path.unlink()
    for path in build.glob("performance/*.csv"):
        shutil.copy(path, directory)


def main() -> None:
    build, docs = map(Path, sys.argv[1:3])
    page, directory = docs / "performance.md", docs / "performance"
    if sys.argv[3:] != ["--render"]:
        import_results(build, directory)
    introduction, remainder = page.read_text().split(BEGIN)
    lines = [introduction + BEGIN, "", *render_results(directory), END + remainder.split(END)[1]]
    page.write_text("\n".join(lines))
    print(f"Wrote {page} and {directory}/")


if __name__ == "__main__":
    main()
