"""After `meson test`, prints each suite's result counts, and what was skipped or not run."""

import json
import re
import sys
from pathlib import Path

LIBCHECK_COUNTS = re.compile(r"^\d+%: Checks: (\d+), Failures: (\d+), Errors: (\d+)", re.MULTILINE)


def main() -> None:
    logs = Path(sys.argv[1]) / "meson-logs"
    # A run under a wrapper has the wrapper in its log's name.
    runs = sorted(logs.glob("testlog*.json"), key=lambda path: path.stat().st_mtime)
    if not runs:
        return
    notices = set(re.findall(r"Message: (Not run: .*)", (logs / "meson-log.txt").read_text()))
    print()
    for record in runs[-1].read_text().splitlines():
        test = json.loads(record)
        output = test.get("stdout", "")
        skipped = re.findall(r"^Skipped: .*", output, re.MULTILINE)
        for counts in LIBCHECK_COUNTS.findall(output):
            checks, failures, errors = map(int, counts)
            # libcheck counts a skipped test as passed.
            passed = checks - failures - errors - len(skipped)
            print(
                f"{test['name']:<32}Checks: {checks}, Passed: {passed}, Skipped: {len(skipped)}, "
                f"Failures: {failures}, Errors: {errors}"
            )
        notices.update(skipped)
        notices.update(re.findall(r"^(?:Tier not run|Not run): .*", output, re.MULTILINE))
    for notice in sorted(notices):
        print(notice)


if __name__ == "__main__":
    main()
