import type { MessagePort as NodeMessagePort } from "node:worker_threads";
import { builtIn } from "../process.ts";

const { receiveMessageOnPort } = builtIn("node:worker_threads");

/**
 * A port for a thread to hold until it ends, and the host's side of it. Its closing is the one true sign of that end:
 * a web Worker gives none, and the other kind's `exit` event comes whether or not the thread has stopped.
 */
export function threadPort(onEnd: () => void): { readonly host: MessagePort; readonly thread: MessagePort } {
  const { port1: host, port2: thread } = new MessageChannel();
  host.addEventListener("close", onEnd);
  host.start();
  (host as MessagePort & { unref(): void }).unref();
  return { host, thread };
}

/** Takes the next message from a port, if one is there. */
export function receive(port: MessagePort): unknown {
  return receiveMessageOnPort(port as never)?.message;
}

/** Node keeps the class of `onmessage`'s events in its HTTP client, which takes 20 ms to load. */
export function listen<T>(port: MessagePort, hear: (message: T) => void): void {
  if ("Deno" in globalThis) port.onmessage = ({ data }) => hear(data);
  else (port as unknown as NodeMessagePort).on("message", hear);
}
