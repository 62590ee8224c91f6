import { execFileSync } from "node:child_process"
import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { beforeAll, expect, test } from "vitest"
import { LANES } from "../../../src/engine/process/runaway-lanes.js"
import { pulledFolder } from "../../../src/models/llama-server/installed.js"
import { libraryPath } from "../../../src/models/llama-server/library-files.js"
import { packagedFolder } from "../../../src/models/llama-server/packaged.js"
import { user } from "../../support/engine.js"
import { randomModel, randomProjector, scriptedModel } from "../../support/models.js"
import { drawing, showing } from "../../support/pictures.js"
import { scratchFolder } from "../../support/processes.js"
import { PULLED_SERVER, withPulledLibraries } from "../../support/pulled.js"
import { archiveOf, pathWithNvidia, scriptedReleases } from "../../support/releases.js"
import { run, serve } from "../../support/server.js"
import { unpackHeaders } from "./headers.js"

/** The release's libraries have a version at the end of their names. These fit in the place of npm's names. */
const SONAMES = {
  "ggml-base": "libggml-b.so.0",
  ggml: "libggml.so.0",
  llama: "libllama.so.0",
  "llama-common": "libllama-c.so.0",
}

/** Renames the libraries of a build, in each binary too, so that they share no name with npm's, as the release's do not. */
function shapeLikeRelease(built) {
  const folder = scratchFolder()
  const renames = Object.entries(SONAMES).map(([name, soname]) => [
    basename(libraryPath(built, name)),
    soname,
  ])
  for (const file of readdirSync(built)) {
    const bytes = readFileSync(join(built, file))
    for (const [from, to] of renames)
      for (let at = bytes.indexOf(`${from}\0`); at >= 0; at = bytes.indexOf(`${from}\0`))
        bytes.write(to.padEnd(from.length, "\0"), at)
    writeFileSync(join(folder, Object.fromEntries(renames)[file] ?? file), bytes, { mode: 0o755 })
  }
  for (const [name, soname] of Object.entries(SONAMES)) symlinkSync(soname, join(folder, `lib${name}.so`))
  return folder
}

/** Empty libraries with the names of CUDA's. */
function cudaRuntime() {
  const folder = scratchFolder()
  for (const name of ["cudart", "cublasLt", "cublas"].map((library) => `lib${library}.so.13`))
    execFileSync("g++", ["-shared", `-Wl,-soname,${name}`, "-o", join(folder, name), "-xc", "/dev/null"])
  return folder
}

const NVIDIA = { PATH: pathWithNvidia("13.0", ["8.6"]) }
let headers
let model
/** A home that has pulled the release on a machine with an NVIDIA card. */
let pulledHome

beforeAll(async () => {
  headers = unpackHeaders()
  model = await scriptedModel(join(scratchFolder(), "model.gguf"), ["Hello", " there"])
  const [program, runtime] = [shapeLikeRelease(dirname(PULLED_SERVER)), cudaRuntime()].map(archiveOf)
  const { env } = await scriptedReleases((name) => (name.startsWith("cudart") ? runtime : program))
  pulledHome = scratchFolder()
  const { code, output } = await run(["pull", "llama-server"], {
    home: pulledHome,
    env: { ...env, ...NVIDIA },
  })
  expect(code, output).toBe(0)
})

/** A copy of that home, whose release has these backends, each with a fault of idle-gpu.cpp or with none. */
function homeWith(backends = {}) {
  const home = scratchFolder()
  cpSync(pulledHome, home, { recursive: true, verbatimSymlinks: true })
  const folder = pulledFolder(join(home, "programs"))
  for (const [name, fault] of Object.entries(backends)) {
    const file = `libggml-${{ CUDA: "cuda", ROCm: "hip", Vulkan: "vulkan" }[name]}.so`
    execFileSync("g++", [
      ...["-shared", "-fPIC", `-DNAME="${name}"`, `-D${fault}`, "-o", join(folder, file)],
      ...[`-I${headers}/ggml/include`, `-I${headers}/ggml/src`, join(import.meta.dirname, "idle-gpu.cpp")],
      ...[`-L${folder}`, "-lggml-base", "-Wl,-rpath,$ORIGIN"],
    ])
  }
  return { home, folder }
}

/** The server loads its one model as it starts, so this rejects with the reason if that fails. */
async function ask(
  home,
  more = "",
  { gguf = model, messages = [{ role: "user", content: "Hi" }], env = {} } = {},
) {
  const server = await serve(`[models.m]\ngguf = '${gguf}'\n${more}`, { home, env })
  const { body } = await server.json("/v1/chat/completions", { model: "m", messages, max_tokens: 8 })
  const [loaded, pid] = /Loaded m on .*process (\d+)/.exec(server.program.output)
  const mapped = readFileSync(`/proc/${pid}/maps`, "utf8")
  await server.program.stop()
  const answer = body.choices?.[0].message.content ?? body.error.message
  return { answer, loaded, mapped }
}

test("the pulled release answers, on its own libraries and its GPU backend", async () => {
  const { home, folder } = homeWith({ CUDA: "WORKS", Vulkan: "WORKS" })
  const { answer, loaded, mapped } = await ask(home)
  expect(answer).toBe("Hello there")
  expect(loaded).toContain("Idle CUDA card (cuda)")
  for (const file of [
    SONAMES.llama,
    SONAMES.ggml,
    SONAMES["ggml-base"],
    "libggml-cuda.so",
    "libcublas.so.13",
  ])
    expect(mapped).toContain(join(folder, file))
  expect(mapped).not.toContain(join(folder, "libggml-vulkan.so"))
})

test("the pulled release reads an image, as a build does", async () => {
  const projector = await randomProjector(join(scratchFolder(), "mmproj.gguf"))
  const gguf = await randomModel(join(scratchFolder(), "model.gguf"))
  const describe = (home, subject) => {
    const messages = showing("openai-chat", drawing(subject), "What is it?")
    return ask(home, `mmproj = '${projector}'\ntemperature = 0`, { gguf, messages })
  }
  const { answer, mapped } = await describe(pulledHome, "red circle")
  expect(mapped).toContain(join(pulledFolder(join(pulledHome, "programs")), "libmtmd.so"))
  expect((await describe(withPulledLibraries(), "red circle")).answer).toBe(answer)
  expect((await describe(pulledHome, "blue square")).answer).not.toBe(answer)
})

test("beside the pulled release, npm's addon renders a template that JavaScript's Jinja cannot", async () => {
  const template = '{% for message in messages %}{{ "<{}>".format(message.content) }}{% endfor %}'
  expect((await ask(pulledHome, `chat_template = '${template}'`)).answer).toBe("Hello there")
})

test("llama.cpp's reason for a failure reaches the client, from the pulled release too", async () => {
  const metadata = { "llama.feed_forward_length": 7 }
  const misshapen = await randomModel(join(scratchFolder(), "bad.gguf"), { metadata })
  for (const home of [scratchFolder(), withPulledLibraries(), pulledHome])
    await expect(ask(home, "", { gguf: misshapen })).rejects.toThrow(/ffn_gate.weight' has wrong shape/)
})

test.each(["ABORTS_AT_START", "ABORTS_AT_BATCH", "HAS_NO_DEVICE"])(
  "a backend that %s gives way to the next",
  async (fault) => {
    const { answer, loaded } = await ask(homeWith({ CUDA: fault, Vulkan: "WORKS" }).home)
    expect([answer, loaded]).toEqual(["Hello there", expect.stringContaining("Idle Vulkan card (vulkan)")])
  },
)

test("a backend keeps its place though it compiles its kernels for longer than a request may block", async () => {
  const seconds = LANES.find(({ name }) => name === "call").limitSeconds + 2
  const { home } = homeWith({ CUDA: `FIRST_BATCH_SECONDS=${seconds}` })
  const server = await serve(`[models.m]\ngguf = '${model}'`, { home })
  expect(server.program.output).toContain("Loaded m on Idle CUDA card (cuda)")
})

test("gpu names the backend, and no other takes its place", async () => {
  const working = homeWith({ CUDA: "WORKS", Vulkan: "WORKS" })
  expect((await ask(working.home, 'gpu = "vulkan"')).loaded).toContain("(vulkan)")
  const broken = homeWith({ CUDA: "HAS_NO_DEVICE", Vulkan: "WORKS" })
  await expect(ask(broken.home, 'gpu = "cuda"')).rejects.toThrow(/cuda backend.*its driver finds no GPU/)
})

test("doctor says which libraries run, and on what", async () => {
  const { home, folder } = homeWith({ ROCm: "WORKS" })
  const { stdout } = await run(["doctor"], { home })
  expect(stdout).toContain(`runs from ${folder}, and can read images`)
  expect(stdout).toContain("GPU: models run on Idle ROCm card, through the ROCm backend, with 8.0 GB")
})

test("npm's CUDA backend finds the pulled runtime, and does not take its driver from the working directory", async () => {
  const cwd = scratchFolder()
  writeFileSync(join(cwd, "libcuda.so.1"), "")
  const { stdout } = await run(["doctor"], { home: pulledHome, env: NVIDIA, cwd })
  expect(stdout).toMatch(/CUDA cannot be used: .*libcuda\.so\.1: cannot open/)
})

test("pulled libraries that do not load give way to npm's", async () => {
  const { home, folder } = homeWith()
  rmSync(join(folder, SONAMES["llama-common"]))
  expect((await ask(home)).answer).toBe("Hello there")
  expect((await run(["doctor"], { home })).stdout).toMatch(/pulled libraries do not load: .*cannot open/)
})

test.each([
  ["BESIDE_INTEGRATED", "Idle Vulkan card", "with 8.0 GB"],
  ["ONLY_INTEGRATED", "Integrated GPU", "sharing the main memory"],
])("of Vulkan's devices with %s, one counts", async (devices, name, memory) => {
  const { home } = homeWith({ Vulkan: devices })
  const { stdout } = await run(["doctor"], { home })
  expect(stdout).toContain(`models run on ${name}, through the Vulkan backend, ${memory}`)
  expect((await ask(home)).loaded).toContain(`Loaded m on ${name} (vulkan)`)
})

test("GGML_BACKEND_PATH names a backend that comes first, and gives way if it fails", async () => {
  const loadedWith = async (fault) => {
    const { home, folder } = homeWith({ CUDA: "WORKS", Vulkan: fault })
    return (await ask(home, "", { env: { GGML_BACKEND_PATH: join(folder, "libggml-vulkan.so") } })).loaded
  }
  expect(await loadedWith("WORKS")).toContain("(vulkan)")
  expect(await loadedWith("ABORTS_AT_BATCH")).toContain("(cuda)")
})

/** Writes NVIDIA's libraries with every function that a backend imports from them. Each returns 0, so there are no cards. */
function stubNvidia(backend, runtimeFolder, driverFolder) {
  const imports = execFileSync("llvm-nm", ["--dynamic", "--undefined-only", backend], { encoding: "utf8" })
  const functions = [...imports.matchAll(/ U ((?:__)?cu\w+)(?:@(\S+))?$/gm)]
  const libraryOf = ([, , version]) => version ?? "libcuda.so.1"
  for (const library of new Set(functions.map(libraryOf))) {
    const own = functions.filter((one) => libraryOf(one) === library)
    const file = join(library === "libcuda.so.1" ? driverFolder : runtimeFolder, library)
    const input = own.map(([, name]) => `int ${name}(void) { return 0; }`).join("\n")
    const flags = ["-shared", "-fPIC", `-Wl,-soname,${library},--default-symver`]
    execFileSync("g++", [...flags, "-o", file, "-xc", "-"], { input })
  }
}

test.runIf(process.arch === "x64").each([
  ["13", "-cuda", "8.6"],
  ["12", "-cuda-ext", "9.0"],
])(
  "npm's backend for CUDA %s starts on the pulled runtime, and asks the driver for its cards",
  async (_, variant, card) => {
    const [{ home, folder }, driverFolder] = [homeWith(), scratchFolder()]
    for (const file of readdirSync(folder).filter((name) => name.startsWith("libcu")))
      rmSync(join(folder, file))
    stubNvidia(libraryPath(packagedFolder(variant), "ggml-cuda"), folder, driverFolder)
    const { stdout } = await run(["doctor"], {
      home,
      env: { PATH: pathWithNvidia("13.0", [card]), LD_LIBRARY_PATH: driverFolder },
    })
    expect(stdout).toContain("CUDA cannot be used: its driver finds no GPU")
  },
)

test("a server that was running before the pull loads its next model on the new libraries", async () => {
  const home = scratchFolder()
  const models = ["a", "b"].map((name) => `[models.${name}]\ngguf = '${model}'\n`).join("")
  const server = await serve(`[server]\nmax_loaded = 1\n${models}`, { home })
  const chat = (name) => server.json("/v1/chat/completions", { model: name, messages: [user("Hi")] })
  await chat("a")
  // The next model's process is started ahead of its load.
  const { pid } = server.program.child
  const children = () => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ")
  await expect.poll(children, { timeout: 10_000 }).toHaveLength(2)
  const spare = children().at(-1)
  const mapped = () => readFileSync(`/proc/${spare}/maps`, "utf8")
  await expect.poll(mapped, { timeout: 10_000 }).toContain("koffi.node")
  cpSync(pulledHome, home, { recursive: true, verbatimSymlinks: true })
  await chat("b")
  expect(mapped()).toContain(join(pulledFolder(join(home, "programs")), SONAMES.llama))
})
