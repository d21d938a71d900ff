/** Importing this module teaches the decoder Effect's `ConfigError`. A thread does so only when it is sent one. */
import { ConfigError } from "effect/Config";
import { installConfigError } from "./built_in.ts";

installConfigError(ConfigError as never);
