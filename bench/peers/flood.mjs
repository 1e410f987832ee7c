// Sends 100 bodies at once, from a thread of its own so that sending does not delay the reviews that are timed.
import https from 'node:https';
import { parentPort, workerData } from 'node:worker_threads';

const { port, ca, body, isChunked, stalls } = workerData;
const bytes = Buffer.from(body);
const headers = { 'content-type': 'application/json', ...(!isChunked && { 'content-length': bytes.length }) };
const options = { host: '127.0.0.1', port, path: '/mutate', method: 'POST', agent: false, ca, headers };

const send = () =>
  new Promise((resolve) => {
    const request = https.request(options, resolve).on('error', resolve);
    if (stalls) request.write(bytes.subarray(0, -1), resolve);
    else request.end(bytes);
  });
await Promise.all(Array.from({ length: 100 }, send));
parentPort.postMessage('sent', []);
