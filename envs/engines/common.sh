# Sourced by each engine's script, whose one argument is the environment to install into.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
bin=$(cd "${1:?give the virtual environment to install into}/bin" && pwd)
export PATH="$bin:$PATH"

# Succeeds if every package pinned in the given file is there already.
installed() {
    pip install --dry-run --no-index --no-deps --quiet --requirement "$1" >/dev/null 2>&1
}

needs_debian_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This engine needs your system's equivalents of Debian's: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} == 0)); then
        return
    elif ((EUID == 0)) && command -v apt-get >/dev/null; then
        apt-get update --quiet
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "${missing[@]}"
    else
        echo "System packages are missing. Install them with: sudo apt-get install ${missing[*]}" >&2
        exit 1
    fi
}
