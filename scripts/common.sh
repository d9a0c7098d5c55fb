# shellcheck shell=bash
# Sourced by the other scripts.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${BENEATH_BUILD:-$top/build}

# Installs those of the named Debian packages that are missing.
need_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not a Debian or Ubuntu system, so it must have the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 </dev/null
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" \
    >&2 </dev/null
}

library_packages=(libseccomp-dev libcap-dev libexpected-dev nlohmann-json3-dev libre2-dev libsqlite3-dev libedit-dev
  libmd-dev libutf8proc-dev zlib1g-dev libtomlplusplus-dev libyaml-dev libexpat1-dev)

need_build_packages() {
  need_packages g++ meson ninja-build pkg-config doctest-dev librapidcheck-dev "${library_packages[@]}"
}

# Sets up $build with these Meson options, unless it is set up already.
# shellcheck disable=SC2120
configure_build() {
  need_build_packages
  [[ -f $build/build.ninja ]] || meson setup "$build" "$top" "$@" >&2 </dev/null
}

# Builds the named ninja targets. Says nothing when there is nothing to do.
build_targets() {
  configure_build
  [[ $(ninja -C "$build" -n "$@") == *'no work to do'* ]] || ninja -C "$build" -j "$(nproc)" "$@" >&2 </dev/null
}

# Installs the build, with the tests' own programs, where every user can reach it, until the script exits.
stage_install() {
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  meson install -C "$build" --no-rebuild --quiet --destdir "$stage"
  export BENEATH_PREFIX=$stage/usr/local
  find "$build/tests" -maxdepth 1 -type f -executable ! -name 'test-*' -exec cp -t "$BENEATH_PREFIX/bin" {} +
  chmod -R a+rX "$stage"
}
