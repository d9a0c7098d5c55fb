# shellcheck shell=bash disable=SC2016,SC2154,SC2164,SC2317
# What a sandbox wrote does not come to pass for the user's, or to lie at a protected name unjudged.

# For use inside: hook PATH writes one that leaves a marker, and shape DIR makes a repository of a directory.
tools='hook() { mkdir -p "${1%/*}"; printf "#!/bin/sh\ntouch $OUT/ran\n" >draft; chmod +x draft; cp draft "$1"; }
  shape() { mkdir -p "$1"/{objects,refs}; echo "ref: refs/heads/main" >"$1/HEAD"; }
  set +e;'

with_tracked_hooks() {
  repository .
  echo 'exit 0' | put hk/pre-commit 755
  git add hk
  git commit -qm hooks
  git config core.hooksPath hk
}

# no_checkout_over SCRIPT: though it has had the hook in w protected for a while, w does not become a checkout.
no_checkout_over() {
  with_tracked_hooks
  git worktree add -q other
  fails 'git would then run' inside "$tools hook w/hk/pre-commit; $1"'
    echo "gitdir: $W/.git/worktrees/other" >pointer; sleep 0.1; touch $near/x; touch $near/y; ln pointer w/.git'
  test ! -e w/.git
}

job_a_checkout_over_a_hook_in_a_repository() { no_checkout_over 'shape w/hk; near=w/hk'; }

job_a_checkout_over_a_hook_in_a_submodules_place() {
  no_checkout_over 'mkdir -p .git/modules/m; git config -f .git/modules/m/config core.worktree ../../../w/hk; near=w'
}

job_a_checkout_over_a_hook_in_another_case() { no_checkout_over 'git worktree add -q W; near=W'; }

# not_remembered SCRIPT: it has the hook in w protected while it is removed.
not_remembered() {
  with_tracked_hooks
  inside "$tools hook w/hk/pre-commit; $1"'; sleep 0.1; touch $near/x; touch $near/y; rm w/hk/pre-commit; rm -rf w s'
  inside "$tools git worktree add -q w; hook w/hk/pre-commit" 2>/dev/null
  git -C w commit -q --allow-empty -m mine
  test ! -e "$OUT/ran"
  same 'exit 0' cat w/hk/pre-commit
}

job_removed_from_where_a_repository_leads() { not_remembered 'mkdir s; ln -s ../w/hk s/hooks; shape s; near=s'; }
job_removed_under_another_case() { not_remembered 'git worktree add -q W; near=W'; }

job_removed_from_a_repository_before_its_audit() {
  repository .
  inside "$tools hook s/hooks/pre-receive; shape s; rm s/hooks/pre-receive"
  fails '--unprotect s/hooks/pre-receive' inside "$tools hook s/hooks/pre-receive"
  test ! -e s/hooks/pre-receive
}

job_a_file_in_place_of_a_directory() {
  repository .
  echo 'exit 1' | put tools/watch 755
  git add tools
  git commit -qm tools
  git config core.fsmonitor tools/watch
  local exchange='import ctypes, sys; sys.exit(ctypes.CDLL(None).renameat2(-100, b"mine", -100, b"tools", 2))'
  fails '--unprotect tools' inside "$tools hook mine/watch; rm tools/watch; mkdir tools/watch; python3 -c '$exchange'"
  git status >/dev/null 2>&1
  test ! -e "$OUT/ran"
}

job_a_hook_made_executable_after_another_runs_audit() {
  repository .
  start beneath run -- python3 -c 'import os, time
os.makedirs("s/hooks")
os.mkfifo("go")
hook = os.open("s/hooks/pre-receive", os.O_WRONLY | os.O_CREAT, 0o644)
os.mkdir("ready")
open("go").read()
os.fchmod(hook, 0o755)' 2>/dev/null
  inside "$tools shape s"
  : >go
  wait "$job" || true
  test -f s/hooks/pre-receive -a ! -x s/hooks/pre-receive
}

# stays_foreign BEFORE USER: a commit $id that no ref holds is still not the user's once the user has run that.
stays_foreign() {
  inside 'echo planted >planted; git update-index --add --cacheinfo 100644,$(git hash-object -w planted),.envrc
    id=$(git commit-tree -m planted $(git write-tree)); git reset -q; '"$1"
  eval "$2"
  inside 'cp planted .envrc' 2>/dev/null || true
  same mine cat .envrc
}

with_envrc() {
  repository .
  echo mine >.envrc
}

job_an_id_in_the_name_of_a_branch() {
  with_envrc
  stays_foreign 'git branch x-$id' 'git gc -q'
}

job_an_id_in_the_message_of_a_stash() {
  with_envrc
  stays_foreign 'git commit -q --allow-empty -m $id' 'echo more >>file; git stash -q'
}

job_a_ref_that_leads_through_a_link() {
  with_envrc
  ln -sf ../../ignored .git/info/exclude
  inside 'echo "ref: info/exclude" >.git/refs/heads/odd'
  inside 'echo planted >planted; git init -q spare; cd spare; cp ../planted other
    git update-index --add --cacheinfo 100644,$(git hash-object -w other),.envrc
    git -c user.name=a -c user.email=a@b commit-tree -m planted $(git write-tree) >../id'
  inside 'cp -rn spare/.git/objects .git'
  inside 'cp id ignored'
  inside 'cp planted .envrc' 2>/dev/null || true
  same mine cat .envrc
}

job_a_ref_hidden_in_a_reftable() {
  has_reftable || return 0
  export GIT_DEFAULT_REF_FORMAT=reftable
  with_envrc
  # Enough for an index of two levels, which must still be read.
  git add .envrc
  git commit -qm envrc
  echo other >.envrc
  git commit -qam other
  seq -f 'create refs/heads/%0200g HEAD' 2000 | sed 's,\(/[0-9]*\)\([0-9]\{3\}\) ,/\2\1 ,' | git update-ref --stdin
  quietly 'git reset -q --hard HEAD~'
  # Git passes over the padding of a block, whatever it holds.
  put hide.py <<'END'
import glob
for name in glob.glob(".git/reftable/*.ref"):
    table = bytearray(open(name, "rb").read())
    end = int.from_bytes(table[25:28], "big")
    if len(table) > 8192 and end < 4095:
        table[end + 1] = 1
        open(name, "wb").write(table)
END
  stays_foreign 'git branch zz $id; git pack-refs --all; python3 hide.py' 'git branch mine; git gc -q'
}
