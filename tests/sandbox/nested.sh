# shellcheck shell=bash disable=SC2016,SC2317
# Beneath inside Beneath.

# As it is, and with the little that an MCP client leaves of the environment.
both_ways() {
  same "$1" inside "$2"
  same "$1" inside "beneath() { env -i HOME=\$HOME PATH=\$PATH beneath \"\$@\"; }; $2"
  same "$1" inside "program=\$(command -v beneath); beneath() { env -i \$program \"\$@\"; }; $2"
}

job_run() {
  repository .
  mkdir sub
  both_ways "$W/sub" 'cd sub; beneath run -- sh -ec "git commit -q --allow-empty -m inner; mktemp >~/name; pwd"'
  same 4 git rev-list --count HEAD
  both_ways same 'outer="$HOME $TMPDIR"; [[ $(beneath run -- sh -c "echo \$HOME \$TMPDIR") == "$outer" ]] && echo same'
  exits 9 inside 'beneath run -- beneath run -- sh -c "exit 9"'
  exits 124 inside 'beneath run --timeout 0.1 -- sleep 60' 2>/dev/null
  inside 'beneath run -- bash -c "exec 9>lock; flock 9; setsid sleep 60 &"; flock -n lock true'
}

job_the_outer_limits_hold() {
  repository .
  echo decoy >"$OUT/secret"
  barred secret inside 'beneath run -- cat $OUT/secret'
  fails --unprotect inside 'beneath run -- touch .git/hooks/pre-commit'
  barred new inside --read-only 'beneath run -- touch new'
  test ! -e .git/hooks/pre-commit -a ! -e new
  same decoy inside --read "$OUT" 'beneath run -- cat $OUT/secret'
}

job_tool() {
  repository .
  both_ways ok 'rm -f new; beneath tool filesystem_write_file "{\"path\":\"new\",\"content\":\"ok\"}" >/dev/null; cat new'
  both_ways '"content":"one\n"' 'beneath tool bash "{\"command\":\"cat file\"}" | grep -o "\"content\":\"[^\"]*\""'
  fails protected_path inside 'beneath tool filesystem_write_file "{\"path\":\".mcp.json\",\"content\":\"\"}"'
  fails outside_workspace inside 'beneath tool filesystem_read_file "{\"path\":\"/etc/passwd\"}"'
  # The outer policy binds the inner file tools too.
  echo mine >notes
  fails '--unprotect notes' inside --protect notes 'beneath tool filesystem_delete_file "{\"path\":\"notes\"}"'
  same mine cat notes
}

job_mcp() {
  repository .
  put requests <<'END'
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"filesystem_read_file","arguments":{"path":"file"}}}
{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"bash","arguments":{"command":"git log --format=%s"}}}
END
  # The input stays open until the three answers have come.
  both_ways 2 ': >answers
    { cat requests; until (($(wc -l <answers) >= 3 || SECONDS > 30)); do sleep 0.02; done; } | beneath mcp >>answers
    grep -cE "\"text\":\"(one|first)" answers'
}

job_narrowing_is_refused() {
  repository .
  repository sub
  local flags
  for flags in --read-only '--root sub' '--protect file' '--root $TMPDIR' '--net all' '--unprotect .envrc'; do
    refused 'inside another Beneath' inside "beneath run $flags -- touch \$W/ran"
  done
  refused 'a root other than' inside 'cd sub; beneath run -- touch ran'
  refused --read-only inside 'env -i "$(command -v beneath)" run --read-only -- touch ran'
  fails 'inside another Beneath' inside 'beneath tool --read-only bash "{\"command\":\"touch ran\"}"'
  same '' find . -name ran
  same one inside --read-only 'beneath run --read-only -- cat file'
}
