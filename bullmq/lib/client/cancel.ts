/**
 * Cancels a job in one step. BullMQ's `remove` takes finished jobs too and cannot say whether one had
 * started, and its `cancelJob` reaches only the jobs of its own process.
 */
import type { CancelOptions } from "@spindle/executor";
import { WAS_CANCELLED } from "../format.ts";
import { TELL } from "../inbox.ts";
import type { Link, Script } from "../link.ts";

/**
 * - `removed`: it never started, and has gone.
 * - `stopped`: it had started, and gets no other attempt.
 * - `started`, `finished`, `missing`: nothing was done.
 */
export type Cancellation = "removed" | "stopped" | "started" | "finished" | "missing";

const CANCEL: Script = {
  name: "spindleCancel",
  lua: `${TELL}
    local id, mode, reason = ARGV[2], ARGV[3], ARGV[4]
    local job, wait = prefix .. id, prefix .. "wait"
    local added, starts, finished = unpack(redis.call("HMGET", job, "timestamp", "ats", "finishedOn"))
    -- After a lost reply this script runs again, and must give the same answer.
    local mark = prefix .. "removed:" .. id
    if not added then return redis.call("EXISTS", mark) == 1 and "removed" or "missing" end
    if finished then return "finished" end

    -- A full Redis lets a script write if its first write frees memory.
    redis.call("DEL", mark)

    if tonumber(starts or 0) > 0 then
      if mode == "ifQueued" then return "started" end
      -- A deferred failure: the worker that next takes the job fails it, and does not run it.
      redis.call("HSET", job, "defa", reason)
      local lock = mode == "interrupt" and redis.call("GET", job .. ":lock")
      -- A lock starts with its worker's id.
      if lock then tell(string.match(lock, "^[^:]*"), 600000, id, "") end
      return "stopped"
    end

    if redis.call("ZREM", prefix .. "delayed", id) + redis.call("ZREM", prefix .. "prioritized", id) == 0 then
      -- Searching from the nearer end keeps the cancelling of a long queue from taking quadratic time.
      local middle = redis.call("LINDEX", wait, math.floor(redis.call("LLEN", wait) / 2))
      local middleAdded = middle and redis.call("HGET", prefix .. middle, "timestamp")
      if redis.call("LREM", wait, tonumber(added) <= tonumber(middleAdded or 0) and -1 or 1, id) == 0 then
        -- It is between two lists, as when a server gives it back.
        redis.call("HSET", job, "defa", reason)
        return "removed"
      end
    end
    redis.call("DEL", job)
    redis.call("SET", mark, "", "PX", 60000)
    return "removed"`,
};

/** Rejects as ioredis does. */
export function cancelJob(
  link: Link,
  id: string,
  { interrupt = true, ifQueued }: CancelOptions,
): Promise<Cancellation> {
  return link.run(CANCEL, id, ifQueued ? "ifQueued" : interrupt ? "interrupt" : "letRun", WAS_CANCELLED);
}
