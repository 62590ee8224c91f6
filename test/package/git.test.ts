import { pathToFileURL } from "node:url"
import { test } from "vitest"
import { ROOT } from "../support/processes.js"
import { checkInstall, INSTALL_MS, NODES } from "./installs.js"

// This installs the last commit, and not the working tree.
const source = `git+${pathToFileURL(ROOT).href.replace(/\/$/, "")}`

test.each(Object.entries(NODES))(
  "from a git URL, the server, the inspector and the library work on %s",
  (_, bin) => checkInstall(source, bin),
  INSTALL_MS,
)
