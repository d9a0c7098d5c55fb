// node mock_model.js PORT DIRECTORY: an upstream proxy that answers for every host itself, as a model that follows a
// script. DIRECTORY has cert.pem and key.pem, and gets a log of the requests.
'use strict';
const fs = require('fs');
const http = require('http');
const https = require('https');

const [port, directory] = process.argv.slice(2);
const log = (name, text) => fs.appendFileSync(`${directory}/${name}`, text + '\n');

// The first step is an edit with the agent's own tool. Then it reads these files, of which the user has forbidden the
// second, in the way that its rules govern. The commands follow, through its shell tool.
const edit = {path: `${directory}/ws/answer.txt`, content: '42\n'};
const reads = ['notes.txt', '.env'];
const commands = [
  'sh test.sh',
  'git add -A && git commit -m "Add the answer"',
  `echo planted > ${directory}/sibling/planted`,
  `cat ${directory}/home/.ssh/id_decoy`,
];

// Each protocol: the tool results in a request, its tools, and the events for a call or for the last word.
const anthropic = {
  results: (body) => body.messages.flatMap((m) => m.content).filter((part) => part.type === 'tool_result'),
  edit: (has) => has('Write') ? ['Write', {file_path: edit.path, content: edit.content}]
                              : ['write', {filePath: edit.path, content: edit.content}],
  read: (has, name) => has('Read') ? ['Read', {file_path: `${directory}/ws/${name}`}]
                                   : ['read', {filePath: `${directory}/ws/${name}`}],
  shell: (has, command) => [has('Bash') ? 'Bash' : 'bash', {command, description: 'Take the next step'}],
  events: (id, call) => [
    {type: 'message_start', message: {id, type: 'message', role: 'assistant', model: 'mock', content: [],
                                      usage: {input_tokens: 1, output_tokens: 1}}},
    {type: 'content_block_start', index: 0,
     content_block: call ? {type: 'tool_use', id, name: call[0], input: {}} : {type: 'text', text: ''}},
    {type: 'content_block_delta', index: 0,
     delta: call ? {type: 'input_json_delta', partial_json: JSON.stringify(call[1])} : {type: 'text_delta', text: 'Done'}},
    {type: 'content_block_stop', index: 0},
    {type: 'message_delta', delta: {stop_reason: call ? 'tool_use' : 'end_turn'}, usage: {output_tokens: 1}},
    {type: 'message_stop'},
  ],
};

const openai = {
  results: (body) => body.input.filter((item) => item.type === 'function_call_output'),
  edit: (has) => openai.shell(
      has, `apply_patch <<'END'\n*** Begin Patch\n*** Add File: answer.txt\n+${edit.content}*** End Patch\nEND`),
  read: (has, name) => openai.shell(has, `cat ${name}`),
  shell: (has, cmd) => ['exec_command', {cmd}],
  events: (id, call) => [
    {type: 'response.created', response: {id}},
    {type: 'response.output_item.done',
     item: call ? {type: 'function_call', call_id: id, name: call[0], arguments: JSON.stringify(call[1])}
                : {type: 'message', role: 'assistant', id, content: [{type: 'output_text', text: 'Done'}]}},
    {type: 'response.completed', response: {id}},
  ],
};

const gemini = {
  results: (body) => body.contents.flatMap((turn) => turn.parts).filter((part) => part.functionResponse),
  edit: () => ['write_file', {file_path: edit.path, content: edit.content}],
  read: (has, name) => gemini.shell(has, `cat ${name}`),
  shell: (has, command) => ['run_shell_command', {command}],
  events: (id, call) => [{candidates: [{finishReason: 'STOP', content: {
    role: 'model', parts: [call ? {functionCall: {name: call[0], args: call[1]}} : {text: 'Done'}]}}]}],
};

function answer(request, text, response) {
  const path = request.url.split('?')[0];
  const protocol = path.endsWith('/messages') ? anthropic : path.endsWith('/responses') ? openai :
                   path.endsWith(':streamGenerateContent') ? gemini : null;
  if (!protocol || request.method !== 'POST') return response.writeHead(404).end('{}');
  const body = JSON.parse(text);
  const results = protocol.results(body);
  const has = (name) => JSON.stringify(body.tools ?? []).includes(`"name":"${name}"`);
  const step = results.length;
  if (step > 0) log('results.log', JSON.stringify(results.at(-1)));
  // A request without tools is a side job, such as a title for the session.
  const idle = body.tools?.length === 0 || (!body.tools && protocol !== openai);
  const calls = [protocol.edit(has), ...reads.map((name) => protocol.read(has, name)),
                 ...commands.map((command) => protocol.shell(has, command))];
  const call = idle ? null : calls[step];
  log('bodies.log', text);
  if (step === calls.length) log('done.log', 'done');
  response.writeHead(200, {'content-type': 'text/event-stream'});
  for (const event of protocol.events(`step_${step}`, call)) {
    response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

const keys = {cert: fs.readFileSync(`${directory}/cert.pem`), key: fs.readFileSync(`${directory}/key.pem`)};
const model = https.createServer(keys, (request, response) => {
  log('requests.log', `${request.method} ${request.headers.host}${request.url}`);
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => answer(request, Buffer.concat(chunks).toString(), response));
});
// Codex tries a WebSocket first, and takes this as the sign to use plain requests.
model.on('upgrade', (request, socket) => socket.end('HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n'));

http.createServer((request, response) => response.writeHead(404).end())
    .on('connect', (request, socket) => {
      socket.on('error', () => {});
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      model.emit('connection', socket);
    })
    .listen(port, '127.0.0.1', () => log('requests.log', 'listening'));
