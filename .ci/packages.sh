# shellcheck shell=bash
# Selects the compilers and installs missing packages. ./run and .ci/run both source this file.

cache_directory=${XDG_CACHE_HOME:-$HOME/.cache}/libfj
PATH=$PATH:$cache_directory/lint/bin

die() {
    echo "$*" >&2
    exit 1
}

# Prints a command's output only if it fails.
run_quietly() {
    local output
    output=$("$@" 2>&1) || die "$output"
}

# Whether the system has what a Debian package provides, however it was installed.
is_installed() {
    case $1 in
    libc6-dev) ${CC:-cc} -E -include stdio.h -x c /dev/null ;;
    ninja-build) command -v ninja ;;
    libhwloc-dev) pkg-config --exists hwloc ;;
    check) pkg-config --exists check ;;
    meson | pkg-config | doxygen | cmake | clang*-22 | mypy | shellcheck | cargo)
        command -v "$1"
        ;;
    *) [[ $(dpkg-query -W -f '${db:Status-Status}' "$1") == installed ]] ;;
    esac &>/dev/null
}

can_install_packages() {
    command -v apt-get && { ((EUID == 0)) || command -v sudo; }
} >/dev/null

run_apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

update_package_index() {
    [[ -n ${is_package_index_updated:-} ]] || run_apt_get update
    is_package_index_updated=1
}

require_packages() {
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    can_install_packages || die "Install these packages first (Debian's names): ${missing[*]}"
    echo "Installing with apt-get: ${missing[*]}" >&2
    update_package_index
    run_apt_get install -y --no-install-recommends "${missing[@]}"
}

# usage: is_supported_compiler LANGUAGE COMMAND. COMMAND may have several words, as in "ccache gcc".
is_supported_compiler() {
    $2 -E -x "$1" - &>/dev/null <<'END'
#if defined(__clang_major__) ? __clang_major__ < 22 : __GNUC__ < 16
#error
#endif
END
}

# usage: find_compiler LANGUAGE DEFAULT DRIVER...
# Prints the first supported command among DEFAULT and each DRIVER, with or without a version suffix.
find_compiler() {
    local driver candidate candidates=("$2")
    for driver in "${@:3}"; do
        mapfile -t -O "${#candidates[@]}" candidates < <(
            compgen -c "$driver" | grep -Ex "${driver//+/[+]}(-[0-9]+)?" | sort -urV
        )
    done
    for candidate in "${candidates[@]}"; do
        is_supported_compiler "$1" "$candidate" && echo "$candidate" && return
    done
    return 1
}

# Exports CC unless cc is supported. Installs clang-22 if no compiler is, and nothing if it fails.
select_c_compiler() {
    local compiler
    if [[ -n ${CC:-} ]]; then
        is_supported_compiler c "$CC" ||
            die "CC is '$CC'; expected GCC 16, Clang 22 or later. Unset CC to let ./run select one."
        return
    fi
    if ! compiler=$(find_compiler c cc gcc clang); then
        if ! can_install_packages || ! update_package_index ||
            [[ $(LC_ALL=C apt-cache policy clang-22) != *"Candidate: "[0-9]* ]]; then
            die "libfj requires GCC 16, Clang 22 or later. None is on the PATH, and apt-get cannot
install clang-22 here. Get one from your distribution, from https://apt.llvm.org, or from
conda-forge (the packages gcc and gxx). Then add it to the PATH, or set CC and CXX."
        fi
        require_packages clang-22
        compiler=clang-22
    fi
    [[ $compiler == cc ]] || export CC=$compiler
}

# Prefers the C compiler's own C++ driver. Only tests and peers use C++, so there may be none.
select_cxx_compiler() {
    [[ -z ${CXX:-} ]] || return 0
    local compiler preferred=c++
    case ${CC:-cc} in
    *clang*) preferred=${CC%clang*}clang++${CC##*clang} ;;
    *gcc*) preferred=${CC%gcc*}g++${CC##*gcc} ;;
    esac
    compiler=$(find_compiler c++ "$preferred" c++ g++ clang++) || compiler=false
    [[ $compiler == c++ ]] || export CXX=$compiler
}

# usage: require_toolchain [PACKAGE...]
require_toolchain() {
    select_c_compiler
    require_packages libc6-dev meson ninja-build pkg-config libhwloc-dev "$@"
    select_cxx_compiler
}

# shellcheck disable=SC2034 # the scripts that source this file use it
native_peer_packages=(clang-22 libomp-22-dev libtbb-dev libhwy-dev libips4o-dev libpthreadpool-dev)

require_linters() {
    require_packages clang-format-22 clang-tidy-22 mypy shellcheck
    command -v ruff >/dev/null && return
    echo "Installing ruff, which Debian 12 lacks, in $cache_directory/lint" >&2
    if command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$cache_directory/lint" -c conda-forge ruff
    else
        require_packages python3-venv
        python3 -m venv "$cache_directory/lint"
        "$cache_directory/lint/bin/pip" install -q ruff
    fi
}
