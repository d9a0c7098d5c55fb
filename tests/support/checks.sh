# shellcheck shell=bash
# Put before each job.

trap 'echo "failed: $BASH_COMMAND" >&2' ERR

# same EXPECTED COMMAND...
same() {
  local output
  output=$("${@:2}")
  [[ $output == "$1" ]] || {
    echo "${*:2}: expected '$1', got '$output'" >&2
    return 1
  }
}

# fails TEXT COMMAND...: the command fails, and says TEXT.
fails() {
  local output
  if output=$("${@:2}" 2>&1) || [[ $output != *"$1"* ]]; then
    echo "${*:2}: expected a failure with '$1', got '$output'" >&2
    return 1
  fi
}

# put FILE [MODE]: writes standard input to a new file, and makes its parents.
put() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
  chmod "${2:-644}" "$1"
}
