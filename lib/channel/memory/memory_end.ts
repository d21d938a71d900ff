import { receive } from "../../platform/threads/thread_port.ts";
import type { Connection } from "../protocol.ts";
import { ThreadEnd } from "../thread_end.ts";
import { ThreadMailbox } from "./mailbox.ts";
import { ReportWriter } from "./reports.ts";
import { ThreadWindow } from "./window.ts";

/** A thread's end of a channel in shared memory. */
export function memoryEnd({ mailbox, reports, window, port }: Connection): ThreadEnd {
  return new ThreadEnd({
    mailbox: new ThreadMailbox(mailbox),
    reports: new ReportWriter(reports, port),
    window: window && new ThreadWindow(window),
    receive: () => receive(port),
  });
}
