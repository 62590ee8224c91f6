import { execFile } from "node:child_process"
import { cpSync, mkdirSync, readFileSync, statSync } from "node:fs"
import { basename, join, resolve } from "node:path"
import { promisify } from "node:util"
import { ROOT, scratchFolder } from "../support/processes.js"

// Follows a Dockerfile without a Docker engine. Each stage is a folder that stands for its root, and the commands run on
// this machine. So this tries the steps, and not the base image or the change of user.

/** The folders of the official Node image that the Dockerfile relies on. */
const BASE_FOLDERS = ["usr/local/bin", "home/node"]

const inside = (stage, path) => join(stage.root, resolve(stage.workdir, path))

/** Moves the absolute paths in a command or a value into the stage's folder. */
const rooted = (stage, text) => text.replace(/(?<=^|\s)\//g, `${stage.root}/`)

function allowedInContext() {
  const lines = readFileSync(join(ROOT, ".dockerignore"), "utf8").split("\n")
  return lines.filter((line) => line.startsWith("!")).map((line) => line.slice(1))
}

function copy(stage, words, stages) {
  const from = words[0].startsWith("--from=") && stages.get(words.shift().slice("--from=".length))
  const target = inside(stage, words.pop())
  for (const word of words) {
    if (!from && !allowedInContext().includes(word)) throw new Error(`.dockerignore leaves out ${word}`)
    const source = from ? inside(from, word) : join(ROOT, word)
    const to = statSync(source).isDirectory() ? target : join(target, basename(source))
    cpSync(source, to, { recursive: true, verbatimSymlinks: true })
  }
}

/** Returns the last stage. `env` is what RUN gets, and its PATH must lead to the Node of `baseImage`. */
export async function buildImage(baseImage, env) {
  const stages = new Map()
  let stage: { root: string; workdir: string; env: object; [instruction: string]: unknown }
  const keepList = (name) => (rest) => Object.assign(stage, { [name]: JSON.parse(rest.replace(/^CMD /, "")) })
  const instructions = {
    FROM(rest) {
      const [image, , name] = rest.split(" ")
      if (image !== baseImage) throw new Error(`The test stands in for ${baseImage}, and not for ${image}`)
      stage = { root: scratchFolder(), workdir: "/", env: {} }
      stages.set(name, stage)
      for (const folder of BASE_FOLDERS) mkdirSync(inside(stage, folder), { recursive: true })
    },
    WORKDIR(path) {
      stage.workdir = path
      mkdirSync(inside(stage, "."), { recursive: true })
    },
    COPY: (rest) => copy(stage, rest.split(" "), stages),
    RUN: (command) =>
      promisify(execFile)("/bin/sh", ["-c", rooted(stage, command)], { cwd: inside(stage, "."), env }),
    ENV(rest) {
      for (const [, name, value] of rest.matchAll(/(\w+)=(\S+)/g)) stage.env[name] = rooted(stage, value)
    },
    USER: (user) => Object.assign(stage, { user }),
    EXPOSE: (port) => Object.assign(stage, { port }),
    HEALTHCHECK: keepList("healthcheck"),
    ENTRYPOINT: keepList("entrypoint"),
    CMD: keepList("cmd"),
  }
  for (const [, name, rest] of readFileSync(join(ROOT, "Dockerfile"), "utf8").matchAll(/^([^#\s]+) (.*)/gm)) {
    if (!instructions[name]) throw new Error(`The test does not know the instruction ${name}`)
    await instructions[name](rest)
  }
  return stage
}
