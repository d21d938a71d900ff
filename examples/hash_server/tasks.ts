import { pbkdf2Sync, randomBytes } from "node:crypto";
import { defineTasks } from "@spindle/executor/task";

const ITERATIONS = 600_000;

export const tasks = defineTasks(import.meta, {
  hashPassword(password: string): string {
    const salt = randomBytes(16), key = pbkdf2Sync(password, salt, ITERATIONS, 32, "sha256");
    return ["pbkdf2-sha256", ITERATIONS, salt.toString("base64url"), key.toString("base64url")].join("$");
  },

  selfTest(): void {
    const key = pbkdf2Sync("password", "salt", 1, 8, "sha256").toString("hex");
    if (key !== "120fb6cffcf8b32c") throw new Error(`PBKDF2 gave ${key} for a known password`);
  },
});
