#!/usr/bin/env bash
# usage: check.sh MODEL holds|ERROR [-DNAME...]
# Searches the whole state space of a Spin model, which must have no error, or else that ERROR.
set -euo pipefail
model=$(realpath "$1") expected=$2
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

spin "${@:3}" -a "$model"
cc -O1 -w -DSAFETY -DNOFAIR -DMEMLIM=2048 -o pan pan.c
./pan -m1000000 -w22 -n | tee report

if [[ $expected == holds ]]; then
    grep -q 'Search not completed\|depth too small' report && exit 1
    grep -q 'errors: 0$' report
else
    grep -q "^pan:1: $expected" report
fi
