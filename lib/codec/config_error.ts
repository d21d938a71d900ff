/** Importing this module teaches the decoder Effect's `ConfigError`. It loads all of Schema, so that waits until one comes. */
import { ConfigError } from "effect/Config";
import { installConfigError } from "./built_in.ts";

installConfigError(ConfigError as never);
