// node mock_registry.js DIRECTORY ADDRESS PORT: a name server on port 53 that knows only registry.test, and a web server
// with the files and git repositories under DIRECTORY. Both write what they are asked to standard output.
const { spawn } = require('child_process');
const dgram = require('dgram');
const fs = require('fs');
const http = require('http');
const path = require('path');

const [directory, address, port] = process.argv.slice(2);

const names = dgram.createSocket('udp4', (query, from) => {
  const labels = [];
  let at = 12;
  for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString('latin1', at + 1, at + 1 + query[at]));
  const known = labels.join('.') === 'registry.test';
  const found = known && query.readUInt16BE(at + 1) === 1;
  console.log('lookup', labels.join('.'));
  const head = [query[0], query[1], 0x81, known ? 0x80 : 0x83, 0, 1, 0, found ? 1 : 0, 0, 0, 0, 0];
  const record = found ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...address.split('.').map(Number)] : [];
  names.send(Buffer.from([...head, ...query.subarray(12, at + 5), ...record]), from.port, from.address);
});

function serveGit(request, response, repository, advertise) {
  response.setHeader('Content-Type', `application/x-git-upload-pack-${advertise ? 'advertisement' : 'result'}`);
  if (advertise) response.write('001e# service=git-upload-pack\n0000');
  const git = spawn('git', ['upload-pack', '--stateless-rpc', ...(advertise ? ['--advertise-refs'] : []), repository]);
  request.pipe(git.stdin);
  git.stdout.pipe(response);
}

const web = http.createServer((request, response) => {
  const file = path.join(directory, decodeURIComponent(new URL(request.url, 'http://registry.test').pathname));
  console.log(request.method, request.url);
  const git = file.match(/^(.*\.git)\/(info\/refs|git-upload-pack)$/);
  if (git) return serveGit(request, response, git[1], git[2] === 'info/refs');
  fs.readFile(file, (error, content) => {
    const type = /^\/npm\/[^/]+$/.test(request.url) ? 'application/json' : 'application/octet-stream';
    response.writeHead(error ? 404 : 200, { 'Content-Type': type, 'Content-Length': error ? 0 : content.length });
    response.end(content);
  });
});

names.bind(53, address, () => web.listen(port, address, () => console.log('ready')));
