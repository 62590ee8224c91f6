import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { parse } from "yaml"
import { parseConfig } from "../../src/config/config.js"
import { ROOT } from "../support/processes.js"

// No test builds or runs the image. These check only that the files agree with each other.

const read = (path) => readFileSync(join(ROOT, path), "utf8")
const dockerfile = read("Dockerfile")
const { dragoman } = parse(read("deploy/compose.yaml")).services

test("what the Dockerfile copies exists, and is exactly what .dockerignore lets through", () => {
  const copied = [...dockerfile.matchAll(/^COPY (?!--from)(.+) \S+$/gm)].flatMap(([, paths]) =>
    paths.split(" "),
  )
  const allowed = [...read(".dockerignore").matchAll(/^!(.+)/gm)].map(([, path]) => path)
  expect(copied.toSorted()).toEqual(allowed.toSorted())
  expect(copied.filter((path) => !existsSync(join(ROOT, path)))).toEqual([])
})

test("the Compose file publishes the image's port, and mounts the configuration where the image reads it", () => {
  expect(dockerfile).toContain(`DRAGOMAN_PORT=${dragoman.ports[0].split(":").at(-1)}\n`)
  const [, home] = /DRAGOMAN_HOME=(\S+)/.exec(dockerfile)
  expect(dragoman.volumes).toEqual([`./dragoman.toml:${home}/dragoman.toml:ro`])
})

test("the Compose file's configuration loads, and is given its database", () => {
  const { storage } = parseConfig(read("deploy/dragoman.toml"), "deploy", { DRAGOMAN_API_KEY: "admin-key" })
  expect(dragoman.environment[storage.url_env]).toMatch(/^postgres:/)
})
