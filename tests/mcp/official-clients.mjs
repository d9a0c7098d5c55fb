// Drives `beneath mcp` with the official client of each protocol era. See official-clients, beside this file.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import fs from 'node:fs';
import {createRequire} from 'node:module';
import {setTimeout as sleep} from 'node:timers/promises';
import {pathToFileURL} from 'node:url';

// Debian 12 has Node 18, which lacks this one thing that the newer client uses.
Array.prototype.toReversed ??= function() { return [...this].reverse(); };

const [cache, beneath, scratch] = process.argv.slice(2);
const require = createRequire(`${cache}/`);
const identity = {name: 'test', version: '1'};
const capabilities = {roots: {listChanged: true}, elicitation: {form: {}}};

const eras = {
  '2025-11-25'() {
    const {Client} = require('@modelcontextprotocol/sdk/client/index.js');
    const types = require('@modelcontextprotocol/sdk/types.js');
    const client = new Client(identity, {capabilities});
    const schemas = {'roots/list': types.ListRootsRequestSchema, 'elicitation/create': types.ElicitRequestSchema};
    return {
      client,
      Transport: require('@modelcontextprotocol/sdk/client/stdio.js').StdioClientTransport,
      handle: (method, handler) => client.setRequestHandler(schemas[method], handler),
      callTool: (params, options) => client.callTool(params, undefined, options),
      announceRoots: () => client.sendRootsListChanged(),
    };
  },
  '2026-07-28'() {
    const {Client} = require('@modelcontextprotocol/client');
    const client = new Client(identity, {capabilities, versionNegotiation: {mode: {pin: '2026-07-28'}}});
    return {
      client,
      Transport: require('@modelcontextprotocol/client/stdio').StdioClientTransport,
      handle: (method, handler) => client.setRequestHandler(method, handler),
      callTool: (params, options) => client.callTool(params, options),
      announceRoots() {},
    };
  },
};

async function eventually(condition) {
  for (let tries = 0; !condition(); ++tries) {
    assert.ok(tries < 3000, `never came true: ${condition}`);
    await sleep(10);
  }
}

async function useEveryTool({client, call, output}) {
  const steps = [
    ['filesystem_create_dir', {path: 'src'}],
    ['filesystem_write_file', {path: 'src/a.txt', content: 'one\ntwo é\n'}],
    ['filesystem_edit', {path: 'src/a.txt', search_string: 'one', replace_string: '1'}],
    ['filesystem_read_file', {path: 'src/a.txt'}, '1\ntwo é'],
    ['filesystem_copy_file', {source_path: 'src/a.txt', destination_path: 'b.txt'}],
    ['filesystem_move_file', {source_path: 'b.txt', destination_path: 'c.txt'}],
    ['filesystem_grep', {pattern: 'TWO', ignore_case: true}, 'c.txt:2: two é\nsrc/a.txt:2: two é'],
    ['filesystem_glob', {pattern: '**/*.txt'}, 'c.txt\nsrc/a.txt'],
    ['filesystem_list_dir', {path: '.'}, 'c.txt\nsrc/'],
    ['filesystem_delete_file', {path: 'c.txt'}],
    ['filesystem_remove_dir', {path: 'src', force: true}],
    ['bash', {command: 'ls -A; echo done'}, 'done'],
    ['job', {}, 'no jobs'],
  ];
  const {tools} = await client.listTools();
  assert.deepEqual(tools.map((tool) => tool.name).sort(), steps.map(([name]) => name).sort());
  assert.equal(tools.filter((tool) => tool.annotations.readOnlyHint).length, 4);
  for (const [name, args, expected] of steps) {
    const text = await output(name, args);
    if (expected) assert.equal(text, expected);
  }

  const denied = await call('filesystem_read_file', {path: '../secret'});
  assert.equal(denied.isError, true);
  assert.equal(denied.structuredContent.code, 'outside_workspace');
  const confined = await call('bash', {command: 'cat ../secret'});
  assert.equal(confined.isError, true);
  assert.match(confined.structuredContent.content, /secret: (No such file|Permission denied)/);
  assert.doesNotMatch(JSON.stringify(confined), /decoy/);
  assert.equal((await call('filesystem_write_file', {path: 'a'})).structuredContent.code, 'invalid_arguments');
  await assert.rejects(call('nothing', {}), {code: -32602});
}

async function cancelACommand({call, root}) {
  const locked = () => spawnSync('flock', ['-n', `${root}/lock`, 'true']).status !== 0;
  const abort = new AbortController();
  const reports = [];
  const running = call('bash', {command: "setsid flock lock sh -c 'echo working; sleep 600' & sleep 600"},
                       {signal: abort.signal, onprogress: (report) => reports.push(report.message)});
  await eventually(() => reports.includes('working'));
  assert.ok(locked());
  abort.abort();
  await assert.rejects(running, /abort/i);
  await eventually(() => !locked());
}

async function keepAWorkdir({call, output, root}) {
  await output('filesystem_create_dir', {path: 'sub'});
  const {session} = (await call('bash', {command: 'true', workdir: 'sub', session: 'new'})).structuredContent.metadata;
  assert.equal(await output('bash', {command: 'pwd', session}), `${root}/sub`);
  assert.equal(await output('bash', {command: 'pwd'}), root);
  assert.equal((await call('bash', {command: 'pwd', session: 'unknown'})).structuredContent.code, 'not_found');
}

async function answerQuestions({call, handle, root}) {
  const answers = [{action: 'decline'}, {action: 'cancel'}, {action: 'accept', content: {remember: true}}];
  handle('elicitation/create', (request) => {
    assert.match(request.params.message, /touch asked/);
    return answers.shift();
  });
  for (const code of ['permission_denied', 'approval_required', 'ok', 'ok']) {
    assert.equal((await call('bash', {command: 'touch asked'})).structuredContent.code, code);
    assert.equal(fs.existsSync(`${root}/asked`), code === 'ok');
  }
}

function validate(version, top) {
  const schema = JSON.parse(fs.readFileSync(`${process.env.BENEATH_SHARED}/mcp-schema/${version}.json`));
  const Ajv = require(schema.$defs ? 'ajv/dist/2020' : 'ajv');
  const ajv = new Ajv({strict: false});
  require('ajv-formats')(ajv);
  ajv.addSchema(schema, 'mcp');
  const check = (type, value) => assert.ok(ajv.validate(`mcp#/${schema.$defs ? '$defs' : 'definitions'}/${type}`, value),
                                           `${type}: ${ajv.errorsText()}: ${JSON.stringify(value)}`);
  const results = {
    'initialize': 'InitializeResult',
    'server/discover': 'DiscoverResult',
    'tools/list': 'ListToolsResult',
    'tools/call': 'CallToolResult',
  };
  const read = (name) => fs.readFileSync(`${top}/${name}`, 'utf8').trim().split('\n').map((line) => JSON.parse(line));
  const methods = new Map(read('sent').filter((m) => m.method).map((m) => [m.id, m.method]));
  const received = read('received');
  for (const message of received) {
    check('JSONRPCMessage', message);
    if (message.method) check('id' in message ? 'ServerRequest' : 'ServerNotification', message);
    if (!message.result) continue;
    const unfinished = message.result.resultType === 'input_required';
    check(unfinished ? 'InputRequiredResult' : results[methods.get(message.id)], message.result);
  }
  console.log(`${version}: ${received.length} messages validated`);
}

async function exercise(version) {
  const top = `${scratch}/${version}`;
  for (const name of ['first', 'second', '.config/beneath']) fs.mkdirSync(`${top}/${name}`, {recursive: true});
  fs.writeFileSync(`${top}/secret`, 'decoy');
  fs.writeFileSync(`${top}/.config/beneath/config.json`, '{"rules": [{"decision": "ask", "target": "touch asked"}]}');

  const era = eras[version]();
  const call = (name, args, options) => era.callTool({name, arguments: args}, options);
  const output = async (name, args) => {
    const result = await call(name, args);
    assert.equal(result.isError, false, JSON.stringify(result));
    return result.content[0].text.trimEnd();
  };
  const context = {...era, call, output, root: `${top}/first`};
  era.handle('roots/list', () => ({roots: [{uri: pathToFileURL(context.root).href}]}));
  await era.client.connect(new era.Transport({
    command: 'sh',
    args: ['-c', 'tee -a sent | "$0" mcp | tee -a received', beneath],
    cwd: top,
    env: {HOME: top},
  }));
  for (const part of [useEveryTool, cancelACommand, keepAWorkdir, answerQuestions]) await part(context);

  context.root = `${top}/second`;
  await era.announceRoots();
  assert.equal(await output('bash', {command: 'pwd'}), context.root);
  const left = await call('bash', {command: 'cat ../first/asked'});
  assert.match(left.structuredContent.content, /asked: (No such file|Permission denied)/);
  await era.client.close();

  if (process.env.BENEATH_SHARED) {
    validate(version, top);
    if (version === '2025-11-25') validate('2025-06-18', top);
  }
  console.log(`${version}: passed`);
}

await Promise.all(Object.keys(eras).map(exercise));
