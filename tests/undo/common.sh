# shellcheck shell=bash
# TREES holds the text of trees.py.

trees() { /usr/bin/python3 -I -S -c "$TREES" "$@"; }
newest_step() { beneath status --json | grep -o '"steps":\[{"id":[0-9]*' | grep -o '[0-9]*$'; }

# is_as FILE: the tree is as it was when `trees show` wrote that.
is_as() { trees show | diff "$1" - >&2; }

# round_trip SEED
round_trip() {
  echo "seed $1" >&2
  mkdir "$OUT/$1"
  cd "$OUT/$1" || return
  trees change "$1" 80
  trees show >"$OUT/before"
  beneath run -- /usr/bin/python3 -I -S -c "$TREES" change "$(($1 + 1000000))" 80 2>/dev/null
  trees show >"$OUT/after"
  beneath undo >/dev/null
  is_as "$OUT/before"
  beneath undo "$(newest_step)" >/dev/null
  is_as "$OUT/after"
  beneath undo >/dev/null
  is_as "$OUT/before"
}

repository() {
  git config --global user.name Someone
  git config --global user.email someone@example.com
  git init -q
  mkdir src build
  printf '.env\nbuild/\n' >.gitignore
  for file in src/a src/b build/out .env; do echo "$file" >"$file"; done
  git add .
  git commit -qm first
}
