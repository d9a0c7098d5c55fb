# shellcheck shell=bash disable=SC2034,SC2317
# Put before each job. Jobs run unconfined in the workspace $W, with a scratch $HOME and a directory $OUT beside them.
# $SHAPE names the host's shape, and $PROGRAMS holds the tests' own programs.

# inside [FLAG...] SCRIPT
inside() { beneath run --env W --env OUT "${@:1:$#-1}" -- bash -ec "${!#}"; }

# refused TEXT COMMAND...: nothing is printed but one line with TEXT on standard error, and the exit code is 125.
refused() {
  local code=0 said
  said=$("${@:2}" 2>&1 >"$HOME/printed") || code=$?
  [[ $code == 125 && $said == "beneath: "*"$1"* && $said != *[[:cntrl:]]* && ! -s $HOME/printed ]] || {
    echo "${*:2}: expected 125 and one line with '$1', got $code and '$said'" >&2
    return 1
  }
}

# soon COMMAND...: it succeeds within half a minute.
soon() {
  local end=$((SECONDS + 30))
  until "$@"; do
    ((SECONDS < end)) || return 1
    sleep 0.02
  done
}

# start COMMAND...: in the background and in a process group of its own, $job. Returns once it has made ./ready.
start() {
  rm -f ready
  set -m
  "$@" &
  job=$!
  set +m
  soon test -e ready
}

repository() {
  printf '[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n' >~/.gitconfig
  git init -q "$1"
  echo one >"$1/file"
  git -C "$1" add file
  git -C "$1" commit -qm first
}
