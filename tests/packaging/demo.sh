#!/usr/bin/env bash
# usage: demo.sh PROGRAM. Runs the file demo on small files whose statistics are known.
set -euo pipefail
program=$(realpath "$1")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

# usage: expect_output STATUS PATTERN ARGUMENT...
expect_output() {
    local status=0 output
    output=$("$program" "${@:3}" 2>&1) || status=$?
    if [[ $status != "$1" || ! $output =~ $2 || ($1 != 0 && $output == *$'\n'*) ]]; then
        echo "${*:3} exited with status $status and printed: $output" >&2
        exit 1
    fi
}

printf '\x01\x02\x03\xfa' >four
printf '\x01\x02\x03' >three
printf '\xff\xff\xff\xff\xff\xff\xff\xff' >ones
printf '\x00\x00\x80\x3f\x00\x00\xc0\x7f\x00\x00\x40\x40' >floats
: >empty
mkfifo pipe

expect_output 0 'count +4.min +1.max +250.mean +64.*###' four
expect_output 0 'count +2.min +-1533.max +513.mean +-510' four i16
expect_output 0 'max +18446744073709551615' ones u64
expect_output 0 'count +3.min +1.max +3.mean +2.*1 NaN' floats f32
expect_output 0 'count +2.*every value is NaN' ones f32
expect_output 0 'count +0' empty
expect_output 1 'absent: No such file' absent
expect_output 1 'unknown type .u7.' four u7
expect_output 1 '3 bytes.*not a multiple of 2' three u16
expect_output 1 'not a regular file' .
expect_output 1 'not a regular file' pipe
expect_output 1 'usage' four u8 more
