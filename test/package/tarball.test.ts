import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { ROOT, scratchFolder } from "../support/processes.js"
import { answerOf, checkInstall, INSTALL_MS, install, LOCAL_MODEL, NODES, npm, PROVIDER } from "./installs.js"

const folder = scratchFolder()
const tarball = join(folder, (await npm(["pack", "--silent", "--pack-destination", folder], ROOT)).trim())

test.each(Object.entries(NODES))(
  "from a tarball, the server, the inspector and the library work on %s",
  (_, bin) => checkInstall(tarball, bin),
  INSTALL_MS,
)

test.each(Object.entries(NODES))(
  "with --omit=optional on %s it still proxies, and a local model says what to install",
  async (_, bin) => {
    const { folder, serve } = await install(tarball, bin, "--omit=optional")
    expect(existsSync(join(folder, "node_modules/node-llama-cpp"))).toBe(false)
    expect((await answerOf(serve(PROVIDER), "p/m")).text).toBe("Hello")
    // With no model configured, it must fail before it downloads the default one.
    for (const [program, cited] of [
      [serve(LOCAL_MODEL), ".*models\\.local\\.gguf: "],
      [serve(""), ""],
    ]) {
      expect([await program.exited, program.output]).toEqual([
        1,
        expect.stringMatching(
          new RegExp(
            `^dragoman: ${cited}Local models need the optional packages node-llama-cpp.*--omit=optional`,
          ),
        ),
      ])
    }
  },
  INSTALL_MS,
)
