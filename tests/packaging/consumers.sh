#!/usr/bin/env bash
# usage: consumers.sh METHOD SOURCE BUILD VERSION
# Builds a separate project against libfj by one METHOD, in a directory outside the checkout.
set -euo pipefail
method=$1 source_directory=$2 build_directory=$3 version=$4
soname=libfj.so.${version%%.*}
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cp "$source_directory"/tests/packaging/consumer/* "$work_directory"
cd "$work_directory"
# Meson points this at the build directory, whose library must not replace the installed one.
unset LD_LIBRARY_PATH
read -ra cc <<<"${CC:-cc}"
# pkg-config cannot give a flag to one compiler only.
[[ $("${cc[@]}" --version) != *clang* ]] || cc+=(-fblocks)
set -x

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "Not run: $method, $*"
    exit 77
}

install_from() {
    meson install -C "$1" --no-rebuild --quiet --destdir "$work_directory/stage"
    libdir=$(dirname "$(find "$work_directory/stage" -name "$soname")")
    prefix=$work_directory/stage$(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --variable=prefix fj)
}

# The copy is staged, so its own .pc files, and no others, need the new prefix.
run_pkg_config() {
    sed -i "s|^prefix=.*|prefix=$prefix|" "$libdir"/pkgconfig/*.pc
    PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config "$@"
}

expect_consumer() {
    local program=$1 kind=static
    [[ $("$program") == "$version" ]] || fail "$program failed, or is not version $version"
    [[ $(readelf -d "$program") != *"[$soname]"* ]] || kind=shared
    [[ $kind == "$2" ]] || fail "$program links the $kind library; expected $2"
}

# usage: link_through_pkg_config SOURCE ARGUMENT...
link_through_pkg_config() {
    local flags
    read -ra flags < <(run_pkg_config --cflags --libs "${@:2}")
    "${cc[@]}" -std=c23 "$1" -o consumer "${flags[@]}"
}

test_pkg_config() {
    [[ $(run_pkg_config --modversion fj) == "$version" ]] || fail "fj.pc has another version"
    link_through_pkg_config main.c fj
    LD_LIBRARY_PATH=$libdir expect_consumer ./consumer shared
    if [[ -f $libdir/pkgconfig/fj-mpi.pc ]]; then
        link_through_pkg_config "$source_directory/docs/examples/mpi_percentile.c" fj-mpi
        LD_LIBRARY_PATH=$libdir ./consumer
    fi
    # The static library: first by file name, then as the only one installed.
    read -ra flags < <(run_pkg_config --cflags --static --libs fj)
    "${cc[@]}" -std=c23 main.c -o consumer -l:libfj.a -Wl,--as-needed "${flags[@]}"
    expect_consumer ./consumer static
    rm "$libdir"/libfj.so*
    link_through_pkg_config main.c --static fj
    expect_consumer ./consumer static
}

# Git-based methods use the last commit, as their users would.
require_git() {
    git -C "$source_directory" ls-files --error-unmatch meson.build &>/dev/null ||
        skip "which requires a git checkout"
}

case $method in
pkg-config)
    install_from "$build_directory"
    test_pkg_config
    ;;
cmake)
    command -v cmake || skip "which requires cmake"
    install_from "$build_directory"
    cmake -S . -B shared -Dfj_DIR="$libdir/cmake/fj" -DREQUESTED_VERSION="$version"
    cmake --build shared
    expect_consumer shared/consumer shared
    cmake -S . -B static -DCMAKE_PREFIX_PATH="$prefix" -Dfj_USE_STATIC_LIBS=ON
    cmake --build static
    expect_consumer static/consumer static
    cmake -S "$source_directory/tests/packaging/version_requests" -B version-requests \
        -DCONFIG_DIRECTORY="$libdir/cmake/fj" -DVERSION="$version"
    ;;
symbols)
    nm -D --defined-only --format=just-symbols "$build_directory/libfj.so" | LC_ALL=C sort >exported
    ! grep -v '^fj_' exported || fail "the shared library exports names without fj_"
    # With -fexceptions the compiler adds one weak symbol, which every object shares.
    ! nm -g --defined-only "$build_directory/libfj.a" | grep -E '^[0-9a-f]+ ' |
        grep -v -e ' fj_' -e ' DW.ref.__gcc_personality_v0$' ||
        fail "the static library has global names without fj_"
    # Every function that the headers declare must be there.
    "${cc[@]}" -std=c23 -E -P -I"$source_directory/algos/include" -I"$source_directory/core/include" \
        "$source_directory/algos/include/fj.h" |
        tr '\n' ' ' | grep -oP 'visibility\("default"\)[^;]*?\b\Kfj_\w+(?=\()' | LC_ALL=C sort -u |
        diff - exported || fail "the headers (<) and the library (>) differ"
    diff "$source_directory/tests/packaging/symbols.txt" exported ||
        fail "symbols.txt (<) and the library (>) differ; after adding a function, use ./run symbols"
    ;;
tarball)
    require_git
    git clone -q "$source_directory" clone
    meson setup clone/build clone
    meson dist -C clone/build --no-tests
    tar xf "clone/build/meson-dist/fj-$version.tar.xz"
    rm -rf clone
    # Neither libcheck nor a C++ compiler may be needed.
    mkdir only-hwloc
    cp "$(pkg-config --variable=pcfiledir hwloc)/hwloc.pc" only-hwloc
    PKG_CONFIG_LIBDIR=$work_directory/only-hwloc CXX=false CMAKE=false meson setup built "fj-$version"
    ninja -C built
    install_from built
    test_pkg_config
    ;;
wrap)
    require_git
    mkdir subprojects
    cat >subprojects/fj.wrap <<END
[wrap-git]
url = file://$source_directory
revision = $(git -C "$source_directory" rev-parse HEAD)

[provide]
dependency_names = fj
END
    # With clang where there is one, since the other builds use the default compiler.
    CC=$(command -v clang-22 || echo cc) meson setup parent --force-fallback-for=fj
    ninja -C parent
    expect_consumer parent/consumer shared
    grep '"command"' parent/compile_commands.json >commands
    grep -q -- '-O0.*main\.c' commands || fail "the parent is not a debug build"
    grep -q _tmpl commands || fail "no kernel was built"
    ! grep -v 'main\.c' commands | grep -v -- -O3 || fail "the commands above lack -O3"
    ;;
*) fail "unknown METHOD '$method'" ;;
esac
