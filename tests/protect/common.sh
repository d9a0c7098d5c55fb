# shellcheck shell=bash disable=SC2317
# Put before each job here, after sandbox/common.sh.

# quietly [FLAG...] SCRIPT: it succeeds in the sandbox, and nothing is said.
quietly() { same '' echo "$(inside "$@" 2>&1 | without_undo_offer || echo failed)"; }

# git_is VERSION: or newer.
git_is() { printf '%s\n' "$1" "$(git --version | cut -d' ' -f3)" | sort -CV; }
has_reftable() { git_is 2.45; }

# Outside the sandbox, git's upkeep would go on in the background while a job copies or removes the repository.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=maintenance.auto GIT_CONFIG_VALUE_0=false
