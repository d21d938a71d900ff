// The tests' tasks have namesakes, so this finds them by their modules, where `serveTasks` would go by name.
import { main } from "../../../lib/runner/browser.ts";
import { importByUrl } from "./modules.ts";

main(globalThis as never, () => import("../../../lib/runner/effect_runner.ts"), ({ url }) => importByUrl(url));
