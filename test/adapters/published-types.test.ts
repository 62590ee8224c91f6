import { readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { ROOT } from "../support/processes.js"

/** The packages that a declaration file imports, directly or through other declaration files. */
function packagesUsedBy(entry) {
  const files = new Set([entry])
  const packages = new Set()
  for (const file of files) {
    for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from |import\()"([^"]+)"[;)]/g)) {
      if (path.startsWith(".")) files.add(join(dirname(file), path.replace(/\.js$/, ".d.ts")))
      else packages.add(/^(@[^/]+\/)?[^/]+/.exec(path)[0])
    }
  }
  return [...packages]
}

// The adapters use the vendors' SDKs for types, but the library's users do not have those installed.
test("the published types import only packages that are installed with the library", () => {
  const { dependencies, exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"))
  const used = packagesUsedBy(join(ROOT, exports["."].types))
  expect(used).toContain("zod")
  expect(used.filter((name) => !(name in dependencies))).toEqual([])
})
