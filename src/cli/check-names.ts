import type { Backend } from "../backend.js"
import type { Config } from "../config/config.js"
import { Router } from "../gateway/routing/router.js"
import { nodeTransport } from "../server/node-transport.js"

/** Building a router checks every reference to a model. It gets no requests, so placeholders serve as backends. */
export function checkNames(config: Config): void {
  const placeholders = new Map(
    [...config.models.keys()].map((name) => [name, { name, id: { owner: "local", model: name } } as Backend]),
  )
  new Router(config, nodeTransport, placeholders)
}
