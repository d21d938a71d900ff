import { connect, createServer } from "node:net";
import { Effect } from "effect";

/**
 * A loopback address that leads to the Redis which `target` gives at the time, for the current scope.
 * It counts the bytes of replies, and breaks a connection in place of a reply for which `drops` is true.
 */
export const relay = (target, drops = () => false) =>
  Effect.gen(function* () {
    const host = "127.0.0.1", seen = { connection: { host, port: 0 }, bytes: 0 };
    const server = createServer({ noDelay: true }, (socket) => {
      const upstream = connect({ host, port: target().port, noDelay: true });
      socket.on("error", () => {}).on("close", () => upstream.destroy()).pipe(upstream);
      upstream.on("error", () => {}).on("close", () => socket.destroy()).on("data", (reply) => {
        seen.bytes += reply.length;
        if (drops(reply)) socket.destroy();
        else socket.write(reply);
      });
    });
    yield* Effect.acquireRelease(
      Effect.callback((resume) => void server.listen(0, host, () => resume(Effect.void))),
      () => Effect.sync(() => server.close()),
    );
    seen.connection.port = server.address().port;
    return seen;
  });
