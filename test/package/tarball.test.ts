import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { pdf, pdfBlock, plainImage, written } from "../support/documents.js"
import { jsonOf } from "../support/library-app.js"
import { imageBlock } from "../support/pictures.js"
import { ROOT, scratchFolder } from "../support/processes.js"
import { answerOf, checkInstall, INSTALL_MS, install, LOCAL_MODEL, NODES, npm, PROVIDER } from "./installs.js"

const PNG_ONLY = '{ rejects = ["document"], image_types = ["image/png"] }'
const folder = scratchFolder()
const tarball = join(folder, (await npm(["pack", "--silent", "--pack-destination", folder], ROOT)).trim())

test.each(Object.entries(NODES))(
  "from a tarball, the server, the inspector and the library work on %s",
  (_, bin) => checkInstall(tarball, bin),
  INSTALL_MS,
)

test.each(Object.entries(NODES))(
  "with --omit=optional on %s it still proxies and converts media, and a local model says what to install",
  async (_, bin) => {
    const { folder, serve } = await install(tarball, bin, "--omit=optional")
    expect(existsSync(join(folder, "node_modules/node-llama-cpp"))).toBe(false)
    const { url, text } = await answerOf(serve(`${PROVIDER}quirks = ${PNG_ONLY}`), "p/m")
    expect(text).toBe("Hello")
    // sharp's native packages are optional too, so its WebAssembly build converts the image.
    const content = [pdfBlock(pdf([written("Tides")])), imageBlock(await plainImage().webp().toBuffer())]
    const body = JSON.stringify({ model: "p/m", messages: [{ role: "user", content }] })
    const converted = await jsonOf(await fetch(`${url}/v1/messages`, { method: "POST", body }))
    expect(converted).toMatchObject({ status: 200, losses: Array(2).fill({ code: "converted-media" }) })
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
