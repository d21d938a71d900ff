/**
 * A long result, kept in a key of its own: as `returnvalue` it would go through base64, JSON and Lua, and into an
 * event. The key holds the result's JSON, a line break, and the bytes. In the JSON, `start:end` stands for base64.
 */
import { Buffer } from "node:buffer";
import type { TaskCodec, TaskExit } from "@spindle/executor/remote";
import * as Exit from "effect/Exit";
import { malformed, readResult, resultOf, type StoredResult } from "./format.ts";
import type { QueueSettings } from "./settings.ts";

/** Fewer bytes than this are not worth a request. */
const LEAST_BYTES = 8192;

/** The `returnvalue` of such a job. */
export const APART = { version: 3, apart: true } as const;

/** Within the queue's keys. */
export function keyApart(jobId: string): string {
  return `${jobId}:result`;
}

export function isApart(returnvalue: unknown): boolean {
  const { version, apart } = Object(returnvalue);
  return version === APART.version && apart === true;
}

/** What the key is to hold, or a plain result if that is short. */
export function writeApart(codec: TaskCodec, exit: TaskExit, settings: QueueSettings): Buffer | StoredResult {
  const parts: Array<Uint8Array> = [];
  let length = 0;
  const keep = (bytes: ArrayBuffer): string | undefined => {
    if (bytes.byteLength < LEAST_BYTES) return undefined;
    parts.push(new Uint8Array(bytes));
    return `${length}:${length += bytes.byteLength}`;
  };
  const result = resultOf(codec.storeExit(exit, settings.maxBytes, { storeRedacted: settings.storeRedacted, keep }));
  return length === 0 ? result : Buffer.concat([Buffer.from(`${JSON.stringify(result)}\n`), ...parts]);
}

/** Never throws. */
export function readApart(codec: TaskCodec, stored: Buffer): TaskExit {
  const lineEnd = stored.indexOf("\n"), bytes = stored.subarray(lineEnd + 1);
  let result: unknown;
  try {
    result = JSON.parse(stored.toString("utf8", 0, lineEnd));
  } catch {
    return Exit.fail(malformed("result", "it does not start with JSON"));
  }
  return readResult(codec, result, (text) => {
    const [, start, end] = /^(\d+):(\d+)$/.exec(text)?.map(Number) ?? [];
    if (end > bytes.length) throw new RangeError("The stored value is cut short");
    return end === undefined ? undefined : new Uint8Array(bytes.subarray(start, end)).buffer;
  });
}
