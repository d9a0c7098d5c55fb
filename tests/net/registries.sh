# shellcheck shell=bash disable=SC2034,SC2154
# The projects of scripts/test-registries. For each tool, publish_TOOL gets the tool and puts a library called "answer"
# in the registry's directory, set_up_TOOL makes the user's dotfiles and a project, and commands[TOOL] builds and runs it.

host=registry.test:8080
url=http://$host
declare -A commands

put() { mkdir -p "$(dirname "$1")" && cat >"$1"; }

# from_npm DIRECTORY PACKAGE
from_npm() { [[ -d $tools/$1/node_modules ]] || npm install --silent --ignore-scripts --prefix "$tools/$1" "$2"; }

# publish_package NAME DIRECTORY
publish_package() {
  mkdir -p npm/files
  tar -C "$2" -czf "npm/files/$1.tgz" --transform 's,^\.,package,S' .
  node -e 'const [folder, tarball, shasum] = process.argv.slice(1), { name, version, ...rest } = require(folder + "/package.json");
    console.log(JSON.stringify({ name, "dist-tags": { latest: version }, time: { [version]: "2020-01-01T00:00:00.000Z" },
      versions: { [version]: { name, version, ...rest, dist: { tarball, shasum } } } }))' \
    "$2" "$url/npm/files/$1.tgz" "$(sha1sum "npm/files/$1.tgz" | cut -d ' ' -f 1)" >"npm/$1"
}

publish_for_node() {
  put "$scratch/answer-js/package.json" <<<'{"name": "answer", "version": "1.0.0"}'
  put "$scratch/answer-js/index.js" <<<'module.exports = 42'
  publish_package answer "$scratch/answer-js"
}

node_project() {
  put package.json <<<'{"name": "project", "version": "1.0.0", "license": "MIT", "dependencies": {"answer": "1.0.0"},
    "scripts": {"build": "node main.js"}}'
  put main.js <<<'console.log("the answer is " + require("answer"))'
}

publish_npm() {
  from_npm husky husky@9
  publish_package husky "$tools/husky/node_modules/husky"
  publish_for_node
}
# The user has installed husky's hooks before.
set_up_npm() {
  put ~/.npmrc <<<"registry=$url/npm/"
  node_project
  npm pkg set devDependencies.husky=9 scripts.prepare=husky
  put .husky/pre-commit <<<'true'
  node "$tools/husky/node_modules/husky/bin.js"
}
commands[npm]='npm install; test -x node_modules/.bin/husky; npm ci; npm run build'

publish_pnpm() { from_npm pnpm pnpm@9 && publish_for_node; }
set_up_pnpm() { put ~/.npmrc <<<"registry=$url/npm/" && node_project; }
commands[pnpm]='pnpm install; pnpm run build'

publish_yarn1() { from_npm yarn1 yarn@1 && publish_for_node; }
set_up_yarn1() { put ~/.yarnrc <<<"registry \"$url/npm/\"" && node_project; }
commands[yarn1]='yarn install; yarn run build'

publish_yarn4() { from_npm yarn4 @yarnpkg/cli-dist@4 && publish_for_node; }
set_up_yarn4() {
  printf 'npmRegistryServer: "%s"\nunsafeHttpWhitelist:\n  - registry.test\n' "$url/npm" >~/.yarnrc.yml
  node_project
}
commands[yarn4]='yarn install; yarn run build'

publish_cargo() {
  need_packages cargo
  local crate=$scratch/answer-1.0.0 index=$scratch/index
  printf '[package]\nname = "answer"\nversion = "1.0.0"\n' | put "$crate/Cargo.toml"
  put "$crate/src/lib.rs" <<<'pub const ANSWER: u32 = 42;'
  tar -C "$scratch" -czf answer.crate answer-1.0.0
  put "$index/config.json" <<<"{\"dl\": \"$url/{crate}.crate\"}"
  printf '{"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' \
    "$(sha256sum answer.crate | cut -d ' ' -f 1)" | put "$index/an/sw/answer"
  git -C "$index" init -q
  git -C "$index" add .
  git -C "$index" -c user.name=Test -c user.email=test@example.com commit -qm index
  git clone -q --bare "$index" index.git
}
set_up_cargo() {
  printf '[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "%s"\n' "$url/index.git" | put ~/.cargo/config.toml
  printf '[package]\nname = "project"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nanswer = "1"\n' >Cargo.toml
  put src/main.rs <<<'fn main() { println!("the answer is {}", answer::ANSWER); }'
}
commands[cargo]='cargo run'

publish_go() {
  need_packages golang-go
  local module=example.test/answer versions=$PWD/go/example.test/answer/@v
  put "$versions/list" <<<v1.0.0
  put "$versions/v1.0.0.info" <<<'{"Version": "v1.0.0"}'
  echo "module $module" | tee "$versions/v1.0.0.mod" | put "$scratch/$module@v1.0.0/go.mod"
  printf 'package answer\nconst Answer = 42\n' >"$scratch/$module@v1.0.0/answer.go"
  (cd "$scratch" && zip -qrD "$versions/v1.0.0.zip" "$module@v1.0.0")
}
set_up_go() {
  printf 'GOPROXY=%s\nGONOSUMDB=example.test\n' "$url/go" | put ~/.config/go/env
  printf 'module project\ngo 1.19\nrequire example.test/answer v1.0.0\n' >go.mod
  printf 'package main\nimport "example.test/answer"\nimport "fmt"\nfunc main() { fmt.Println("the answer is", answer.Answer) }\n' >main.go
}
# Go heeds the proxy variables. Without them its own resolver has to find the registry.
commands[go]='env -u HTTP_PROXY -u http_proxy GODEBUG=netdns=go go mod tidy; go clean -modcache; go build; ./project'

publish_for_java() {
  need_packages default-jdk-headless
  local release=maven/test/answer/1.0
  [[ ! -d $release ]] || return 0
  put "$release/answer-1.0.pom" <<<'<project><modelVersion>4.0.0</modelVersion>
    <groupId>test</groupId><artifactId>answer</artifactId><version>1.0</version></project>'
  put "$scratch/Answer.java" <<<'public class Answer { public static final int VALUE = 42; }'
  javac -d "$scratch/classes" "$scratch/Answer.java"
  jar -cf "$release/answer-1.0.jar" -C "$scratch/classes" .
}
java_project() {
  put src/main/java/Main.java <<<'class Main { public static void main(String[] a) { System.out.println("the answer is " + Answer.VALUE); } }'
}

# The registry also has Maven's own plugins, from Debian.
publish_maven() {
  need_packages maven libmaven-compiler-plugin-java junit5
  publish_for_java
  ln -s /usr/share/maven-repo/* maven/
}
set_up_maven() {
  local plugin
  plugin=$(printf '%s\n' /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin/* | sort -V | tail -n 1)
  put ~/.m2/settings.xml <<<"<settings><mirrors><mirror>
    <id>ours</id><mirrorOf>*</mirrorOf><url>$url/maven</url></mirror></mirrors></settings>"
  put pom.xml <<<"<project><modelVersion>4.0.0</modelVersion>
    <groupId>test</groupId><artifactId>project</artifactId><version>1.0</version>
    <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
    <dependencies><dependency><groupId>test</groupId><artifactId>answer</artifactId><version>1.0</version></dependency></dependencies>
    <build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>${plugin##*/}</version></plugin></plugins></build>
    </project>"
  java_project
}
commands[maven]='mvn -B -q compiler:compile; echo; java -cp target/classes Main'

publish_gradle() { need_packages gradle && publish_for_java; }
set_up_gradle() {
  put ~/.gradle/gradle.properties <<<"mirrorUrl=$url/maven"
  put build.gradle <<<'apply plugin: "java"
    repositories { maven { url mirrorUrl } }
    dependencies { implementation "test:answer:1.0" }'
  java_project
}
commands[gradle]='gradle -q classes; rm -r build; gradle -q --offline classes; java -cp build/classes/java/main Main'
