"""usage: coverage.py BUILD

Lists the library's lines that no test reached. A template's line counts if any instance ran it.
Debian's gcovr cannot merge instances whose functions begin on different lines.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def read_line_counts(build: Path) -> dict[Path, Counter[int]]:
    counts: dict[Path, Counter[int]] = defaultdict(Counter)
    for data_file in build.rglob("*.gcda"):
        report = subprocess.check_output(
            ["gcov", "--json-format", "--stdout", data_file], cwd=build
        )
        for file in json.loads(report)["files"]:
            lines = counts[(build / file["file"]).resolve()]
            for line in file["lines"]:
                lines[line["line_number"]] += line["count"]
    return counts


def main() -> None:
    line_count = unreached_count = 0
    for path, lines in sorted(read_line_counts(Path(sys.argv[1]).resolve()).items()):
        if not {ROOT / "core", ROOT / "algos"} & set(path.parents):
            continue
        unreached_lines = [str(number) for number, count in sorted(lines.items()) if count == 0]
        if unreached_lines:
            print(f"{path.relative_to(ROOT)}: {' '.join(unreached_lines)}")
        line_count += len(lines)
        unreached_count += len(unreached_lines)
    reached_count = line_count - unreached_count
    fraction = reached_count / line_count
    print(f"The tests reach {reached_count} of {line_count} lines, {fraction:.1%}.")


if __name__ == "__main__":
    main()
