import { createRequire } from "node:module"
import { join } from "node:path"
import koffi from "koffi"
import type { Render } from "../prompt/template.js"
import { onErrorLogged } from "./failures.js"
import type { Library } from "./library.js"

/** What is used of node-llama-cpp's native addon: the things for which llama.cpp's C interface is not enough. */
export interface Addon {
  /** llama.cpp's Jinja. */
  AddonJinjaRenderer: new (
    source: string,
  ) => { render: Render }
  getMathCores(): number
  setLogger(logger: (level: number, text: string) => void): void
  setLoggerLogLevel(level: number): void
}

/**
 * The addon's log callback queues each line for the event loop. A callback of koffi's would wait for that loop
 * instead, which never comes if the loop is in a call that waits for the thread that logs.
 */
export const LOG_CALLBACK = {
  itanium: "_Z24addonLlamaCppLogCallback14ggml_log_levelPKcPv",
  msvc: "?addonLlamaCppLogCallback@@YAXW4ggml_log_level@@PEBDPEAX@Z",
}
const ERROR_LEVEL = 2

/** Loads the addon in one of npm's folders, and has it report the errors that `c` logs. */
export function loadAddon(folder: string, c: Library): Addon {
  const file = join(folder, "llama-addon.node")
  const addon: Addon = createRequire(file)(file)
  addon.setLoggerLogLevel(ERROR_LEVEL)
  addon.setLogger((_, text) => onErrorLogged(text.trim()))
  c.llama_log_set(
    koffi.load(file).symbol(LOG_CALLBACK[process.platform === "win32" ? "msvc" : "itanium"]),
    null,
  )
  return addon
}

export function compileNativeTemplate(addon: Addon, source: string): Render {
  const renderer = new addon.AddonJinjaRenderer(source)
  return (variables) => renderer.render(variables)
}
