/** A file that the build leaves beside the bundles of the command line. */
export function builtFile(
  name: "engine.mjs" | "converter.mjs" | "watchdog.js" | "runaway-watchdog.mjs" | "inspector.html",
): URL {
  return new URL(name, import.meta.url)
}
