import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

/** One folder for all that a run writes, removed at its end. */
export function setup(): () => void {
  // As a program will see it: macOS's /var is a link to /private/var, and Windows' TEMP may hold a short name.
  const folder = realpathSync.native(mkdtempSync(join(tmpdir(), "dragoman-test-")))
  process.env.DRAGOMAN_SCRATCH = folder
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
}
