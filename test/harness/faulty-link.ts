import { connect, createServer, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { listen } from './processes.ts';

/** A loopback TCP proxy whose connections can go silent, as behind a load balancer that has forgotten them. */
export async function startFaultyLink(targetPort) {
  const sockets = new Set<Socket>();
  let isCut = false;
  let delayMs = 0;
  const delayed = () => {
    let last = Promise.resolve();
    return new Transform({
      transform(chunk, _, done) {
        const due = delayMs > 0 && new Promise((resolve) => setTimeout(resolve, delayMs));
        last = last.then(() => due).then(() => void this.push(chunk));
        done();
      },
      flush: (done) => void last.then(() => done()),
    });
  };
  const server = createServer((client) => {
    const upstream = connect(targetPort, '127.0.0.1');
    for (const socket of [client, upstream]) sockets.add(socket.setNoDelay().on('error', () => {}));
    if (!isCut) client.pipe(upstream).pipe(delayed()).pipe(client);
  });
  const silence = () => sockets.forEach((socket) => socket.unpipe());
  return {
    port: await listen(server),
    /** Open connections pass nothing more. New ones work. */
    silence,
    /** What the server sends from now on arrives this much later. */
    delay(ms) {
      delayMs = ms;
    },
    /** New connections are silent too. */
    cut() {
      isCut = true;
      silence();
    },
    close() {
      server.close();
      sockets.forEach((socket) => socket.destroy());
    },
  };
}
