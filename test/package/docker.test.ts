import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { Program, ROOT } from "../support/processes.js"
import { buildImage } from "./dockerfile.js"
import { INSTALL_MS, NODES, npmEnvironment } from "./installs.js"

test(
  "the Dockerfile's steps build a server, which runs with PostgreSQL as the Compose file says",
  async () => {
    const node = NODES["Node 24"]
    const image = await buildImage("node:24-slim", {
      ...npmEnvironment(node),
      npm_config_prefer_offline: "true",
    })
    expect([image.user, image.port]).toEqual(["node", image.env.DRAGOMAN_PORT])
    for (const unwanted of ["node-llama-cpp", "wrangler", "typescript"])
      expect(existsSync(join(image.root, "app/node_modules", unwanted)), unwanted).toBe(false)

    const { PATH, DRAGOMAN_SCRATCH } = process.env
    const script = [
      process.execPath,
      "--import",
      "tsx",
      "test/package/compose-up.ts",
      JSON.stringify(image),
      node,
    ]
    const compose = new Program("scripts/isolated", script, { PATH, DRAGOMAN_SCRATCH }, ROOT)
    expect(await compose.exited, compose.output).toBe(0)
    expect(JSON.parse(compose.output)).toMatchObject({
      healthy: 0,
      stopped: 0,
      answer: { content: [{ text: "Got provider-key" }] },
      withoutDatabase: 1,
    })
  },
  INSTALL_MS,
)
