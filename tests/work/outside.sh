# shellcheck shell=bash disable=SC2016,SC2088,SC2317
# Each job runs unconfined in the workspace $W, with a scratch $HOME and a directory $OUT beside them.

inside() { beneath run -- bash -ec "$1"; }

# closed FILE...: each is readable here, and not inside.
closed() {
  for file; do
    echo decoy | put "$file" 600
    same decoy cat "$file"
    barred "$file" beneath run -- cat "$file"
  done
}

repository() {
  printf '[user]\nname = Some One\nemail = one@example.com\n' | put ~/identity
  printf '[include]\npath = ~/identity\n[http]\nextraHeader = decoy\n' | put ~/.config/git/config
  git init -q
}

job_git_identity() {
  repository
  echo '*.log' | put ~/.config/git/ignore
  touch a.log
  inside 'git commit -q --allow-empty -m first; git config --global core.abbrev 9'
  same 'Some One <one@example.com>' git log --format='%an <%ae>'
  same '' inside 'git status --porcelain'
  same 9 inside 'git config core.abbrev'
  exits 1 inside 'git config http.extraHeader'
  exits 1 git config core.abbrev
}

job_streams() {
  local script='echo a >/dev/null; echo b >>/dev/stderr; cat <(echo z) >>/dev/stdout; cat /dev/stdin </dev/null'
  both() { inside "$script" 2>&1; }
  same $'b\nz' both
  both >/dev/null </dev/null
  both >>"$OUT/log"
  same $'b\nz' cat "$OUT/log"
  inside 'echo b >/dev/stderr' 2>"$OUT/log"
  same b cat "$OUT/log"
  same $'b\r\nz\r\nt\r' script -qec "beneath run -- bash -ec '$script; echo t >/dev/tty'" /dev/null </dev/null
}

job_other_terminals() {
  python3 - <<'END'
import os, subprocess
terminal = os.ttyname(os.openpty()[1])
for redirection in "<>":
    attempt = ["sh", "-c", ": " + redirection + terminal]
    subprocess.check_call(attempt)
    confined = subprocess.run(["beneath", "run", "--"] + attempt, stderr=subprocess.PIPE, text=True)
    # With namespaces the host's terminals are not there, and none can be made.
    absent = os.environ["SHAPE"] == "full" and redirection == "<"
    assert terminal + (": No such file" if absent else ": Permission denied") in confined.stderr, confined.stderr
END
}

job_caches() {
  mkdir -p ~/.cache ~/.npm
  echo '{"name": "a", "version": "1.0.0"}' >package.json
  inside 'mkdir -p ~/.cache/x; npm pack --silent'
  inside 'test -d ~/.cache/x -a -d ~/.npm/_cacache'
  same '' find ~/.cache ~/.npm -mindepth 1
  exits 1 beneath run --root "$OUT" -- sh -c 'test -d ~/.cache/x'
}

job_npm_denied_its_cache() {
  mkdir ~/.npm
  echo '{"name": "a", "version": "1.0.0"}' >package.json
  fails "--write $HOME/.npm" beneath run -- npm pack --cache ~/.npm
  same '' ls -A ~/.npm
  beneath run --write ~/.npm -- npm pack --cache ~/.npm
  [[ -d ~/.npm/_cacache ]]
}

job_changes_outside() {
  touch -d 2001-02-03 "$OUT/f"
  local before
  before=$(stat -c '%a %y' "$OUT/f")
  fails "--write $OUT" beneath run --report report.json -- touch "$OUT/f"
  fails "--write $OUT" beneath run -- mkdir "$OUT/new"
  barred "$OUT/f" beneath run -- chmod 777 "$OUT/f"
  same "$before" stat -c '%a %y' "$OUT/f"
  same "$OUT/f" python3 -c 'import json; print(json.load(open("report.json"))["denials"][0]["target"])'
  beneath run --write "$OUT" -- sh -ec 'touch "$0/f"; mkdir "$0/new"; chmod 777 "$0/f"' "$OUT"
  same 777 stat -c %a "$OUT/f"
}

job_hinted_flags_work() {
  repository
  fails '--unprotect .git/hooks/pre-commit' inside 'echo x >.git/hooks/pre-commit'
  beneath run --unprotect .git/hooks/pre-commit -- sh -c 'echo x >.git/hooks/pre-commit'
  fails 'run without --read-only' beneath run --read-only -- touch file
}

job_program_outside() {
  printf '#!/bin/sh\necho hello\n' | put "$OUT/tool/bin/hello" 755
  fails "--read $OUT/tool" beneath run -- "$OUT/tool/bin/hello"
  same hello beneath run --read "$OUT/tool" -- "$OUT/tool/bin/hello"
}

job_toolchains_in_the_home() {
  local node=~/.nvm/versions/node/v1 venv=~/.local/share/pipx/venvs/tool
  printf '#!/bin/sh\nexec "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/a/bin/rustc"\n' | put ~/.cargo/bin/rustc 755
  printf '#!/bin/sh\necho rustup\n' | put ~/.rustup/toolchains/a/bin/rustc 755
  put ~/.rustup/settings.toml </dev/null
  printf '#!/bin/sh\nexec "${PYENV_ROOT:-$HOME/.pyenv}/versions/3/bin/py"\n' | put ~/.pyenv/shims/py 755
  printf '#!/bin/sh\necho pyenv\n' | put ~/.pyenv/versions/3/bin/py 755
  printf '#!/usr/bin/env node\nconsole.log("nvm")\n' | put $node/lib/node_modules/js/cli.js 755
  python3 -m venv --without-pip $venv
  printf '#!%s\nimport sys; print(sys.prefix)\n' $venv/bin/python | put $venv/bin/tool 755
  echo 'print("pip")' | put "$(python3 -m site --user-site)/mine.py"
  mkdir -p $node/bin ~/.local/bin
  ln -s ../lib/node_modules/js/cli.js $node/bin/js
  ln -s $venv/bin/tool ~/.local/bin
  PATH=~/.cargo/bin:~/.pyenv/shims:$node/bin:~/.local/bin:$PATH
  same $'rustup\npyenv\nnvm\npip\n'$venv inside 'rustc; py; js; python3 -m mine; tool'
  closed ~/.cargo/credentials.toml $node/etc/npmrc ~/.npmrc ~/.local/share/keyrings/login ~/.ssh/id_rsa
  barred planted beneath run -- touch ~/.cargo/bin/planted
  [[ ! -e ~/.cargo/bin/planted ]]
}

job_resolv_conf_as_a_link() {
  # The host's /etc is not ours to change, so this needs a shape that can mount.
  [[ $SHAPE == full ]] || return 0
  echo 'nameserver 127.0.0.1' | put "$OUT/run/resolv.conf"
  echo decoy >"$OUT/run/sibling"
  mkdir "$OUT/etc"
  ln -s "$OUT/run/resolv.conf" "$OUT/etc"
  with_etc() { unshare -Urm sh -ec 'mount --bind "$OUT/etc" /etc; exec "$@"' - beneath run --net all -- "$@"; }
  same 'nameserver 127.0.0.1' with_etc cat /etc/resolv.conf
  barred sibling with_etc cat "$OUT/run/sibling"
}

job_large_repository() {
  repository
  git commit -q --allow-empty -m first
  local flags=(--protect={a,b,c,d,e}{'/**','*.x','/**/y'}) few many
  # The work that grows with a tree shows as calls on files.
  calls() { strace -fqq -e trace=%file,getdents64 -o "$OUT/trace" beneath run "${flags[@]}" -- true && wc -l <"$OUT/trace"; }
  few=$(calls)
  mkdir -p {a,b,c}/{1..100} .git/worktrees/w{1..300}
  touch {a,b,c}/{1..100}/{1..5}.x
  for i in {1..300}; do echo "$OUT/w$i/.git" >".git/worktrees/w$i/gitdir"; done
  many=$(calls)
  ((many < few + 150))
}

# signs_after_one_flag SOCKET
signs_after_one_flag() {
  git config --global commit.gpgsign true
  fails "--allow-socket $1" beneath run -- git commit --allow-empty -m signed
  beneath run --allow-socket "$1" -- git commit -q --allow-empty -m signed
  [[ $(git cat-file commit HEAD) == *gpgsig* ]]
}

job_commit_signed_with_ssh() {
  repository
  mkdir ~/.ssh
  ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
  eval "$(ssh-agent -s -a "$OUT/agent")"
  trap 'kill "$SSH_AGENT_PID"' EXIT
  ssh-add -q ~/.ssh/key
  git config --global gpg.format ssh
  git config --global user.signingkey '~/.ssh/key.pub'
  signs_after_one_flag "$OUT/agent"
}

job_commit_signed_with_gpg() {
  repository
  # With a directory of its own, gpg keeps away from the agent of whoever runs the tests.
  export GNUPGHOME=$OUT/gpg
  mkdir -m 700 "$GNUPGHOME"
  trap 'gpgconf --kill gpg-agent' EXIT
  gpg -q --batch --passphrase '' --quick-generate-key 'Some One <one@example.com>' ed25519
  signs_after_one_flag "$(gpgconf --list-dirs agent-socket)"
  barred private-keys beneath run -- ls "$GNUPGHOME/private-keys-v1.d"
}

job_shared_login() {
  here() { beneath run --profile codex -- sh -ec "cd \$CODEX_HOME; $1"; }
  there() { beneath run --root "$OUT" --profile codex -- sh -ec "cd \$CODEX_HOME; $1"; }
  echo unsandboxed | put ~/.codex/auth.json
  fails 'auth.json: No such file' here 'cat auth.json'
  here 'echo first >auth.json; echo planted >>config.toml; echo planted >"$(dirname "$(readlink auth.json)")/config.toml"'
  same first there 'cat auth.json'
  exits 1 there 'grep planted config.toml'
  barred auth.json inside 'cat ~/.codex/auth.json'
  there 'echo second >new; mv new auth.json'
  same second here 'cat auth.json'
  here 'ln -sf ../elsewhere "$(readlink auth.json)"'
  there 'test ! -L "$(readlink auth.json)"; echo third >auth.json'
  here 'rm auth.json'
  fails 'auth.json: No such file' there 'cat auth.json'
  same unsandboxed cat ~/.codex/auth.json
}

# $PACKAGES has Bun from npm.
real_bun() {
  local programs=("$PACKAGES"/@oven/bun-linux-*/bin)
  PATH=${programs[0]}:$PATH
  echo decoy >~/secret
  echo '{"name": "app", "scripts": {"start": "bun main.ts"}}' | put ~/code/app/package.json
  cd ~/code/app || return
  echo 'export const n: number = 42' >n.ts
  echo 'import { n } from "./n"; await Bun.write("out", "x"); console.log(String(n))' >main.ts
  echo 'import { test } from "bun:test"; test("t", () => {})' >a.test.ts
  same 42 inside 'bun run --silent start'
  inside 'bun install; bun test; bun build main.ts --outdir dist'
  local read_secret="console.log((await Bun.file('$HOME/secret').text()).trim())"
  same decoy bun -e "$read_secret"
  local error=EACCES
  [[ $SHAPE != full ]] || error=ENOENT
  fails "$error" beneath run -- bun -e "$read_secret"
}
