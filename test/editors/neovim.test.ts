import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { modelsToml, scripted } from "../support/engine.js"
import { writeTree } from "../support/hub.js"
import { PEERS, scratchFolder } from "../support/processes.js"
import { run, serve } from "../support/server.js"
import { openTerminal } from "./terminal.js"

// This copy of the plugin replaces its defaults with the user's settings. Later ones merge the two, as is done here.
const INIT = `
vim.opt.runtimepath:append("${join(PEERS, "llama.vim")}")
vim.cmd("runtime autoload/llama.vim")
local defaults = vim.g.llama_config
dofile("printed.lua")
vim.g.llama_config = vim.tbl_extend("force", defaults, vim.g.llama_config)
vim.fn["llama#init"]()
`

test("llama.vim shows the engine's completion, and Tab puts it in the file", async () => {
  const model = await scripted(["left", " + ", "right", "\nprint(", "outdented)"])
  const name = JSON.stringify(`it's "quoted"`)
  const server = await serve(modelsToml({ [name]: model }, "context = 1024"))
  const cwd = scratchFolder()
  writeTree(cwd, {
    "init.lua": INIT,
    "printed.lua": (await run(["launch", "llama.vim", "--print", "--url", server.url])).stdout,
    "sum.py": "# Sums\n\ndef add(left, right):\n    return\n",
  })
  const statuses = () => server.log().flatMap(({ path, status }) => (path === "/infill" ? [status] : []))
  const terminal = openTerminal([join(PEERS, "nvim/bin/nvim"), "-u", "init.lua", "sum.py"], { cwd })

  // On entering a file, the plugin sends it ahead as extra context.
  await expect.poll(statuses, { timeout: 60_000 }).toEqual([200])
  terminal.type("GA ")
  // The plugin's status shows that it has read the reply's token counts.
  await terminal.shows(/return left \+ right.*p: [1-9]\d* .*g: [1-9]/)
  terminal.press("Tab")
  terminal.press("C-c")
  terminal.type(":write\r")

  // The model went on, but with a line that is indented less than the cursor's.
  await expect.poll(() => readFileSync(join(cwd, "sum.py"), "utf8")).toMatch(/ {4}return left \+ right\n+$/)
})
