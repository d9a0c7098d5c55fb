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

# exits CODE COMMAND...
exits() {
  local code=0
  "${@:2}" || code=$?
  same "$1" echo "$code"
}

# barred NAME COMMAND...: the command ran, and failed because the sandbox kept it from the file NAME. With namespaces,
# what is not granted is not there at all.
barred() {
  local output code=0 errors='Permission denied|Operation not permitted|Read-only file system'
  [[ $SHAPE != full ]] || errors+='|No such file or directory'
  output=$("${@:2}" 2>&1) || code=$?
  [[ $code != 0 && $code != 125 && $(grep -aF -- "$1" <<<"$output" | grep -acE ": ($errors)$") != 0 ]] || {
    echo "${*:2}: expected to be kept from '$1', got $code and '$output'" >&2
    return 1
  }
}

# Passes on its input, but for the line with which a run offers to undo what it has destroyed.
without_undo_offer() { sed '/^beneath: this run .*: beneath undo [0-9]*$/d'; }

# put FILE [MODE]: writes standard input to a new file, and makes its parents.
put() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
  chmod "${2:-644}" "$1"
}
