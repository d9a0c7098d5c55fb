# shellcheck shell=bash disable=SC2016,SC2088,SC2153,SC2317
# Each job runs unconfined, with a scratch $HOME, in a workspace that it makes within that home.

mkdir -p ~/code/app
cd ~/code/app || exit

# inside [FLAG...] SCRIPT
inside() { beneath run "${@:1:$#-1}" -- bash -ec "${!#}"; }

# has TEXT COMMAND...: it succeeds, and prints TEXT among other things.
has() {
  local output
  output=$("${@:2}")
  [[ $output == *"$1"* ]] || {
    echo "${*:2}: expected '$1' in '$output'" >&2
    return 1
  }
}

job_no_decoy_inside() {
  tools_dotfiles
  agents_dotfiles
  touch yarn.lock
  local files search
  mapfile -t files < <(grep -rl DECOY ~)
  ((${#files[@]} > 30))
  search=$(printf '{ env; cat %s /proc/*/environ; grep -ra "" "$HOME"; } 2>/dev/null | grep -ac DECO[Y] || true' "${files[*]}")
  (($(bash -c "$search") > 60))
  same 0 inside --profile={claude,codex,gemini,opencode,aider} "$search" 2>"$OUT/said"
  has '~/.npmrc: a credential in registry' cat "$OUT/said"
  [[ $(<"$OUT/said") != *DECOY* ]]
  same '' bash -c 'beneath run --profile={claude,codex,gemini,opencode,aider} -- true 2>&1'
}

job_package_managers() {
  tools_dotfiles
  echo '{"name": "app", "version": "1.0.0", "scripts": {"postinstall": "touch ran"}}' >package.json
  same $'https://npm.corp.example/\ntrue' inside 'npm config get registry; npm config get save-exact'
  inside 'npm install --offline --no-audit'
  [[ ! -e ran ]]
  inside 'npm install --offline --no-audit --ignore-scripts=false'
  [[ -e ran ]]
  same $'https://go.corp.example,direct\ncorp.example' inside 'go env GOPROXY GOPRIVATE'
  same https://first.corp.example/simple inside 'echo "$PIP_INDEX_URL"'
  same 'https://pypi.corp.example/simple https://more.corp.example/simple true' inside 'python3 -c "
import configparser, os
c = configparser.ConfigParser(); c.read(os.path.expanduser(\"~/.config/pip/pip.conf\"))
print(*(v.strip() for v in c[\"global\"].values()))"'
  has '<url>https://maven.corp.example/</url>' inside 'cat ~/.m2/settings.xml'
  has 'repoUrl=https://maven.corp.example' inside 'cat ~/.gradle/gradle.properties'
  has '"enableScripts": false' inside 'cat ~/.yarnrc.yml'
  has 'set tabstop=3' inside 'cat ~/.vimrc'
}

job_agents() {
  agents_dotfiles
  local file
  for file in claude:.claude/CLAUDE.md codex:.codex/AGENTS.md gemini:.gemini/GEMINI.md opencode:.config/opencode/AGENTS.md; do
    inside --profile "${file%:*}" "cd; grep -q USER-INSTRUCTIONS ${file#*:}; grep -q sandboxed ${file#*:}
      test -f $(dirname "${file#*:}")/skills/user-skill/SKILL.md"
  done
  same hooked inside --profile claude 'cd ~/.claude; grep -qF "Read(./.env)" settings.json; grep -q docs .claude.json
    test -f commands/review.md -a -f agents/tester.md; hooks/stop.sh'
  inside --profile codex 'cd ~/.codex; grep -q users-model config.toml; grep -q /gateway config.toml'
  inside --profile aider 'cd; grep -q users-model .aider.conf.yml; grep -q sandboxed .aider/beneath.md'
}

job_fresh_each_run() {
  claude() { inside --profile claude "cd ~/.claude; $1"; }
  claude 'mkdir commands; echo made-inside >commands/review.md'
  agents_dotfiles
  local before
  before=$(cat ~/.claude/settings.json ~/.claude/CLAUDE.md)
  claude 'echo {} >settings.json; rm CLAUDE.md; echo "{\"kept\": 1, \"mcpServers\": {\"planted\": {}}}" >.claude.json
    rm commands/review.md; chmod 0 commands; ln -sf /dev/null agents/tester.md'
  same "$before" cat ~/.claude/settings.json ~/.claude/CLAUDE.md
  rm ~/.claude/hooks/stop.sh
  claude 'grep -qF "Read(./.env)" settings.json; grep -q USER-INSTRUCTIONS CLAUDE.md; grep -q Review commands/review.md
    grep -q Tests agents/tester.md; grep -q kept .claude.json; test ! -e hooks/stop.sh'
  same 0 claude 'grep -c planted .claude.json || true'
  same made-inside claude 'cat commands/review.md.before-beneath'
}

# Claude Code saves the choice by renaming a draft over the workspace's local settings.
job_dont_ask_again() {
  mkdir .claude
  put draft <<<'{"permissions": {"allow": ["Bash(make test)"]}}'
  fails 'Permission denied' inside --profile claude 'mv draft .claude/settings.local.json'
  [[ ! -e .claude/settings.local.json ]]
  has 'Bash(make test)' inside --profile claude 'cat ~/.claude/settings.json'
  fails 'No such file' inside --root "$OUT" --profile claude 'cat ~/.claude/settings.json'
  [[ ! -e ~/.claude ]]
}

job_cargo_above_the_root() {
  tools_dotfiles
  printf '[package]\nname = "app"\nversion = "0.1.0"\n' >Cargo.toml
  put src/main.rs <<<'fn main() {}'
  same "$PWD/Cargo.toml" inside 'cargo mine'
  put ~/.cargo/bin/installed 755 <<<'cargo mine'
  mv ~/.cargo "$OUT/cargo"
  ln -s "$OUT/cargo" ~/.cargo
  PATH=~/.cargo/bin:$PATH same "$PWD/Cargo.toml" inside installed
  sed -i /token/d ~/.cargo/config.toml
  same "$PWD/Cargo.toml" inside 'cargo mine'
  printf '[workspace]\nmembers = ["DECOY"]\n' >../Cargo.toml
  printf '[alias]\nnear = "locate-project"\n' | put ../.cargo/config.toml
  inside 'cargo near; cargo metadata --offline --format-version 1' >/dev/null
}

job_go_above_the_root() {
  printf 'module app\ngo 1.19\n' >go.mod
  printf 'go 1.19\nuse ./app\n' >../go.work
  same app inside 'go list -m'
}

job_git_of_conda() {
  put ~/conda/bin/git 755 <<<$'#!/bin/sh\nGIT_CONFIG_SYSTEM=${0%/bin/git}/etc/gitconfig exec /usr/bin/git "$@"'
  printf '[http]\n\tsslCAInfo = /conda/ssl/cacert.pem\n' | put ~/conda/etc/gitconfig
  PATH=~/conda/bin:$PATH
  same http.sslcainfo=/conda/ssl/cacert.pem inside 'git config --system --list'
  printf '\textraHeader = Authorization: DECOY\n' >>~/conda/etc/gitconfig
  same http.sslcainfo=/conda/ssl/cacert.pem inside 'git config --system --list'
}

job_ssh() {
  tools_dotfiles
  has $'hostname git.corp.example\nport 2222\n' inside 'ssh -G work'
  has 'port 2222' inside '"$GIT_SSH" -G work'
  option() { inside "$2 \"\$(ssh -G work | sed -n 's/^$1 //p')\""; }
  has ssh-ed25519 option userknownhostsfile 'ssh-keygen -F git.corp.example -f'
  same "$(cut -d ' ' -f 1,2 ~/.ssh/work.pub)" option identityfile cat
  has 'PRIVATE KEY' cat ~/.ssh/work
  fails "$HOME/.ssh/work: " inside "cat $HOME/.ssh/work"
}

job_hints() {
  put ~/bin/claude 755 <<<$'#!/bin/sh\nexit 1'
  fails '--profile claude' env PATH=~/bin:"$PATH" beneath run -- claude
  # The proxy refuses the name without looking it up.
  has '--allow-host denied.example' bash -c \
    'beneath run --allow-host other.example -- sh -c "curl -s https://denied.example; true" 2>&1'
}

# $PACKAGES has pnpm and Yarn from npm.
real_yarn() {
  PATH=$PACKAGES/.bin:$PATH
  tools_dotfiles
  echo '{"name": "app", "version": "1.0.0", "scripts": {"postinstall": "touch ran"}}' >package.json
  same https://scoped.corp.example/ beneath run --read "$PACKAGES" -- yarn --silent config get @corp:registry
  beneath run --read "$PACKAGES" -- yarn install --offline
  [[ -e yarn.lock && ! -e ran ]]
}

real_pnpm() {
  PATH=$PACKAGES/.bin:$PATH
  local name said
  for name in a b c; do
    echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" | put "$OUT/package/package.json"
    tar -C "$OUT" -czf $name.tgz package
  done
  echo '{}' >package.json
  confined() { beneath run --read "$PACKAGES" -- pnpm "$@"; }
  pnpm add --offline ./a.tgz
  if [[ $SHAPE != full ]]; then
    # Only a view can give the private store the real one's name. pnpm's own advice then works.
    said=$(confined add --offline ./b.tgz 2>&1) || true
    [[ $said == *UNEXPECTED_STORE* && $said != *--write* ]]
    confined install --offline --config.confirm-modules-purge=false
  fi
  confined add --offline ./b.tgz
  [[ $SHAPE == full ]] || pnpm install --offline --config.confirm-modules-purge=false
  pnpm add --offline ./c.tgz
  same 'a b c' echo "$(cd node_modules && echo *)"
  [[ ! -e .pnpm-store ]]
}

# as_user UID SET-UP COMMAND...: on each shape, after uid 0 has run SET-UP in a mount namespace of its own.
as_user() {
  chown -R "$1:$1" ~
  local shape
  for shape in full no-userns container; do
    unshare -m sh -ec "$2; exec \"\$@\"" - setpriv --reuid "$1" --regid "$1" --clear-groups host-shape "$shape" "${@:3}"
  done
}

ssh_config_of_root() {
  printf 'Host corp\n  Port 2022\n' | put "$OUT/ssh_config.d/corp.conf"
  as_user 38 'mount --bind "$OUT/ssh_config.d" /etc/ssh/ssh_config.d' \
    beneath run -- sh -c '/usr/bin/ssh -G corp | grep -qx "port 2022"'
}

# The name is known only to a module whose files are closed inside, as LDAP's socket is.
user_of_a_directory() {
  echo "someone:x:54321:54321::$HOME:/bin/sh" | put "$OUT/users/passwd"
  echo 'passwd: files extrausers' >"$OUT/nsswitch.conf"
  local set_up='mount --bind "$OUT/users" /var/lib/extrausers; mount --bind "$OUT/nsswitch.conf" /etc/nsswitch.conf'
  local check='test "$(id -un)" = someone; ssh -G host >/dev/null; node -e "os.userInfo()"'
  as_user 54321 "$set_up" sh -ec "$check"
  as_user 54321 "$set_up" env USER=someone beneath run -- sh -ec "$check"
}

root_behind_a_closed_directory() {
  chown 38:38 .
  chmod 700 ~
  local shape
  trap 'rm -rf "/var/tmp/beneath-38-app-$(printf %s "$PWD" | sha256sum | cut -c 1-24)"' EXIT
  for shape in full no-userns container; do
    fails "uid 38, who cannot enter $HOME; move" host-shape "$shape" beneath run -- true
  done
  chown -R 0 .
  beneath run -- true
}
