#!/usr/bin/env bash
# usage: run_script.sh SOURCE_DIRECTORY
# Tests how ./run selects a compiler and detects new packages. It runs a copy of the script on a
# minimal project, with a PATH that holds mock compilers and a mock apt.
set -euo pipefail
source_directory=$1
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
mkdir bin project project/.ci include
cp "$source_directory/run" project
cp "$source_directory/.ci/packages.sh" project/.ci

fail() {
    echo "$*" >&2
    cat output >&2
    exit 1
}

# usage: create_mock PATH SCRIPT
create_mock() {
    printf '#!/bin/bash\nPATH=%q\n%s\n' "$PATH" "$2" >"$1"
    chmod +x "$1"
}

# usage: run_script [VARIABLE=VALUE...] COMMAND
run_script() {
    : >apt.log
    env -i PATH="$PWD/bin" HOME="$PWD" "${@:1:$#-1}" project/run "${!#}" &>output
}

expect_compilers() {
    [[ $(cat project/build/compilers) == "$1" ]] || fail "CC and CXX are not '$1'"
    rm -r project/build
}

expect_nothing_installed() {
    ! grep install apt.log || fail "a package was installed"
}

for tool in bash cat dirname env grep realpath sort ninja pkg-config; do
    ln -s "$(type -P "$tool")" bin
done
compiler="${CC:-cc} -I$PWD/include"
create_mock supported-compiler "exec $compiler \"\$@\""
create_mock bin/cc "exec $compiler -U__clang_major__ -U__GNUC__ -D__GNUC__=12 \"\$@\""
cp bin/cc bin/c++
cp bin/cc bin/gcc-12
create_mock bin/meson "SELECTED=\"\${CC:-} \${CXX:-}\" CC=$PWD/supported-compiler exec meson \"\$@\""
create_mock bin/sudo "PATH=$PWD/bin exec \"\$@\""
create_mock bin/dpkg-query 'echo installed'
create_mock bin/cargo true
create_mock bin/apt-cache "cat $PWD/apt-policy"
create_mock bin/apt-get "cd $PWD; echo \"\$*\" >>apt.log
[[ \$* != *install*clang-22* ]] || for name in clang-22 clang++-22; do
    cp supported-compiler bin/\$name
done"
cat >project/meson.build <<'END'
project('minimal', 'c')
run_command('sh', '-c', 'echo "$SELECTED" >"$0"/compilers', meson.current_build_dir(), check: true)
configure_file(output: 'config.h',
  configuration: {'HAS_PEER': meson.get_compiler('c').has_header('mock_peer.h')})
END

# No supported compiler is installed or available.
echo '  Candidate: (none)' >apt-policy
! run_script build || fail "the build succeeded without a supported compiler"
grep -q 'requires GCC 16' output || fail "the error does not name a supported compiler"
expect_nothing_installed

# An unsupported CC is rejected, and not replaced.
echo '  Candidate: 1:22.1.0-1' >apt-policy
! run_script CC=gcc-12 build || fail "CC=gcc-12 was accepted"
grep -q "CC is 'gcc-12'" output || fail "the error does not name CC"
expect_nothing_installed

# The distribution has clang-22.
run_script build || fail "the build failed although clang-22 is available"
grep -q 'install.*clang-22' apt.log || fail "clang-22 was not installed"
expect_compilers "clang-22 clang++-22"

# A supported GCC is on the PATH under a versioned name.
cp supported-compiler bin/gcc-17
cp supported-compiler bin/g++-17
run_script build || fail "the build failed with gcc-17 on the PATH"
expect_nothing_installed
grep -q 'undef HAS_PEER' project/build/config.h || fail "an absent peer was detected"

# A peer is installed after Meson has cached its absence.
touch include/mock_peer.h
run_script peers || fail "./run peers failed"
grep -q 'define HAS_PEER' project/build/config.h || fail "the new peer was not detected"
expect_compilers "gcc-17 g++-17"
