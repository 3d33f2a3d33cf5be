#!/usr/bin/env bash
# usage: static_plugins.sh LIBRARY PLUGIN HOST
# Checks LIBRARY against glibc's static TLS budget, and has HOST load eight copies of PLUGIN, each
# of which contains a static libfj.
set -euo pipefail
library=$1 plugin=$2 host=$3
max_tls_bytes=144 plugin_count=8

tls_bytes=$(readelf -lW "$library" | awk '$1 == "TLS" { print $6 }')
if ((tls_bytes == 0 || tls_bytes > max_tls_bytes)); then
    echo "The PT_TLS segment has $((tls_bytes)) bytes; expected 1 to $max_tls_bytes" >&2
    exit 1
fi

work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
for ((i = 0; i < plugin_count; i++)); do
    cp "$plugin" "$work_directory/plugin-$i.so"
done
"$host" "$work_directory"/*.so
