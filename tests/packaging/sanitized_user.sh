#!/usr/bin/env bash
# usage: sanitized_user.sh PROGRAM
set -euo pipefail
export TSAN_OPTIONS=halt_on_error=1

# ThreadSanitizer cannot map its shadow where addresses are randomized widely.
without_aslr=(setarch -R)
"${without_aslr[@]}" true 2>/dev/null || without_aslr=()

"${without_aslr[@]}" "$1"
report=$("${without_aslr[@]}" "$1" race 2>&1) || true
if [[ $report != *"data race"*" race "* ]]; then
    echo "The actual race was not reported: $report"
    exit 1
fi
