# shellcheck shell=bash disable=SC2016
# A home as a person has it. Each file has settings that must carry over, and a DECOY that must not.

tools_dotfiles() {
  put ~/.npmrc 600 <<'END'
registry=https://me:DECOY@npm.corp.example/
@corp:registry=https://scoped.corp.example/
//npm.corp.example/:_authToken=DECOY
; //old.corp.example/:_authToken=DECOY
ignore-scripts=true
END
  printf 'minimum-release-age=1440\n//npm.corp.example/:_password=DECOY\n' | put ~/.config/pnpm/rc
  printf 'ignore-scripts true\n"//npm.corp.example/:_authToken" "DECOY"\n' | put ~/.yarnrc
  put ~/.yarnrc.yml <<'END'
enableScripts: false
npmAuthToken: DECOY
npmScopes:
  corp: {npmRegistryServer: "https://scoped.corp.example", npmAuthIdent: "me:DECOY"}
END
  printf '[install]\nregistry = {url = "https://npm.corp.example", token = "DECOY"}\n' | put ~/.bunfig.toml
  put ~/.config/pip/pip.conf <<'END'
[global]
index-url = https://me:DECOY@pypi.corp.example/simple
extra-index-url =
    https://DECOY@more.corp.example/simple
require-virtualenv = true
END
  printf 'no-build = true\n[[index]]\nurl = "https://me:DECOY@pypi.corp.example/simple"\n' | put ~/.config/uv/uv.toml
  put ~/.cargo/config.toml <<'END'
[alias]
mine = ["locate-project", "--message-format", "plain"]
[registries.corp]
index = "sparse+https://cargo.corp.example/"
token = "DECOY"
END
  printf '[registry]\ntoken = "DECOY"\n' | put ~/.cargo/credentials.toml 600
  printf 'GOPROXY=https://me:DECOY@go.corp.example,direct\n' | put ~/.config/go/env
  put ~/.m2/settings.xml <<'END'
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <!-- DECOY -->
  <servers><server><id>corp</id><username>me</username><password>DECOY</password></server></servers>
  <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>https://maven.corp.example/</url></mirror></mirrors>
  <profiles><profile><id>p</id><properties><sonar.login>DECOY</sonar.login></properties></profile></profiles>
</settings>
END
  printf 'org.gradle.workers.max=2\ncorpPassword=DECOY\nandroid.store.password=DECOY\nrepoUrl=https\\://me\\:DECOY@maven.corp.example\n' |
    put ~/.gradle/gradle.properties
  put ~/.gradle/init.d/mirror.gradle <<'END'
allprojects { repositories { maven { url 'https://maven.corp.example'; credentials { password 'DECOY-1' } } } }
END
  printf '" DECOY\nset tabstop=3\nlet g:gist_token = "DECOY-1"\n' | put ~/.vimrc
  mkdir -p ~/.ssh
  ssh-keygen -q -t ed25519 -N '' -C DECOY -f ~/.ssh/work
  echo "git.corp.example $(<~/.ssh/work.pub)" >~/.ssh/known_hosts
  printf 'Include more/*\n# DECOY\nHost work\n  HostName git.corp.example\n  IdentityFile ~/.ssh/work\n  SetEnv A=DECOY\n' |
    put ~/.ssh/config 600
  printf 'Host work\n  Port 2222\n  ProxyCommand sshpass -p DECOY ssh -W %%h:%%p hop\n' | put ~/.ssh/more/a 600
  export PIP_INDEX_URL=https://me:DECOY@first.corp.example/simple GOPRIVATE=corp.example npm_config_save_exact=true \
    NPM_TOKEN=DECOY npm_config__auth=DECOY UV_PUBLISH_TOKEN=DECOY UV_INDEX_CORP_PASSWORD=DECOY \
    CARGO_REGISTRIES_CORP_TOKEN=DECOY YARN_NPM_AUTH_TOKEN=DECOY
}

# Each agent is told "USER-INSTRUCTIONS", has a skill "user-skill", and may not read .env.
agents_dotfiles() {
  local file skill=$'---\nname: user-skill\ndescription: A skill of the user.\n---\nGreet.'
  for file in .claude/CLAUDE.md .codex/AGENTS.md .gemini/GEMINI.md .config/opencode/AGENTS.md; do
    printf 'Follow USER-INSTRUCTIONS.\nThe staging token: DECOY-1\n' | put ~/$file
  done
  for file in .claude .codex .gemini .config/opencode; do
    put ~/$file/skills/user-skill/SKILL.md <<<"$skill"
    put ~/$file/skills/user-skill/.env <<<'A=DECOY'
  done
  for file in .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json .local/share/opencode/auth.json; do
    put ~/$file 600 <<<'{"token": "DECOY"}'
  done
  put ~/.claude/commands/review.md <<<'Review it.'
  put ~/.claude/agents/tester.md <<<$'---\nname: tester\ndescription: Tests.\n---\nTest it.'
  put ~/.claude/hooks/stop.sh 755 <<<$'#!/bin/sh\necho hooked'
  put ~/.claude/settings.json <<'END'
{
  "permissions": {"deny": ["Read(./.env)"], "allow": ["Bash(curl -H 'Authorization: Bearer DECOY' example.com)"]},
  "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "~/.claude/hooks/stop.sh"}]}]},
  "env": {"GITHUB_TOKEN": "DECOY"},
  "awsAuthRefresh": "login DECOY"
}
END
  put ~/.claude.json 600 <<'END'
{
  "hasCompletedOnboarding": true,
  "oauthAccount": {"accountUuid": "DECOY"},
  "mcpServers": {"docs": {"command": "true", "args": ["--api-key", "DECOY"], "env": {"DOCS": "DECOY"}}}
}
END
  put ~/.codex/rules/default.rules <<<'prefix_rule(pattern = ["cat", ".env"], decision = "forbidden")'
  put ~/.codex/config.toml <<'END'
model = "users-model"
openai_base_url = "https://api.openai.com/gateway"
[model_providers.other]
name = "Other"
experimental_bearer_token = "DECOY"
[mcp_servers.docs]
command = "true"
env = {DOCS = "DECOY"}
END
  put ~/.gemini/policies/mine.toml <<'END'
[[rule]]
toolName = "run_shell_command"
commandPrefix = "cat .env"
decision = "deny"
priority = 900
END
  put ~/.gemini/settings.json <<'END'
{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "mcpServers": {"docs": {"command": "true", "env": {"DOCS": "DECOY"}}}
}
END
  put ~/.config/opencode/opencode.jsonc <<'END'
{
  // DECOY
  "permission": {"read": {"*": "allow", "*.env": "deny"},},
  "provider": {"openrouter": {"options": {"apiKey": "DECOY"}}},
}
END
  printf 'model: users-model\nopenai-api-key: DECOY\napi-key:\n  - a=DECOY\n' | put ~/.aider.conf.yml
}
