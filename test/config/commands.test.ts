import { describe, expect, test } from "vitest"
import { servedName } from "../../src/commands/command-line.js"
import { parseConfig } from "../../src/config/config.js"
import { createApp } from "../../src/library.js"

const read = (table, onWorker = false) => parseConfig(`[models.m]\n${table}`, "my.toml", {}, onWorker)
const modelOf = (table) => read(table).models.get("m")
const COMMAND = 'command = ["server", "{port}"]'

describe("a command", () => {
  test.each([
    ['command = "llama-server --port {port}"', "models.m.command: expected a list, since no shell reads it"],
    ['command = ["server", "--port", 8080]', "models.m.command[2]: expected string"],
    ["command = []", "models.m.command: must name a program"],
    ['command = ["server", "--port", "8080"]', "models.m.command: must tell the server its port"],
    ['command = ["server", "{port}", "{gguf}"]', "models.m.gguf: is required, since the command has {gguf}"],
    [`${COMMAND}\ngguf = "m.gguf"`, "models.m.gguf: is not used: write {gguf}"],
    [`${COMMAND}\npreset = "openai"`, "models.m.preset: is a hosted service"],
    [`${COMMAND}\nprovider = "p"`, "models.m: has both command and provider"],
    [`${COMMAND}\nmemory_gib = 3`, "did you mean memory_gb?"],
    ['comand = ["server", "{port}"]', "did you mean command?"],
  ])("%j is refused", (table, reason) => {
    expect(() => read(table)).toThrow(reason)
  })

  test("is refused on the Worker and in the library", () => {
    expect(() => read(COMMAND, true)).toThrow("only a machine's own configuration file can name a command")
    expect(() => createApp({ config: `[models.m]\n${COMMAND}` })).toThrow("needs `dragoman serve`")
  })

  test.each([
    ['"mlx_lm.server", "--model", "some/model"', "some/model"],
    ['"vllm", "serve", "some/model"', "some/model"],
    ['"vllm", "serve", "some/model", "--served-model-name=short"', "short"],
    ['"python", "-m", "sglang.launch_server", "--model-path", "some/model"', "some/model"],
    ['"ollama", "serve"', "m"],
  ])("[%s] is asked for %s", (words, name) => {
    const config = modelOf(`command = [${words}]\nenv = { PORT = "{port}" }`)
    expect(servedName({ config }, "m")).toBe(name)
  })
})

describe("an entry for the llama-server of an earlier release", () => {
  const GGUF = 'gguf = "m.gguf"'
  const withArgs = (args, more = "") => `${GGUF}\n${more}\nserver_args = ${JSON.stringify(args.split(" "))}`

  test.each([
    [`${GGUF}\nengine = "embedded"`, {}],
    [`${GGUF}\nserver_args = ["--no-mmproj"]`, { mmproj: false }],
    [`${GGUF}\nengine = "llama-server"\nmmproj = "p.gguf"`, { mmproj: "p.gguf" }],
    [`${GGUF}\nserver_path = "/opt/llama-server"`, {}],
    [withArgs("--n-cpu-moe 20 -ts 3,1 -ub 1024"), { cpu_experts: 20, gpu_split: [3, 1], micro_batch: 1024 }],
    [withArgs("--cpu-moe -ngl 99 -fa on --jinja", "gpu_layers = 1"), { cpu_experts: true, gpu_layers: 99 }],
    [withArgs("-c 65536 -np 2 --temp 0.6"), { context: 32_768, parallel: 2, temperature: 0.6 }],
    [withArgs("-ctk q8_0 -ctv q8_0"), { kv_type: "q8_0" }],
    [withArgs("--spec-type draft-mtp -md d.gguf"), { draft: "d.gguf" }],
    [withArgs("--spec-type none"), { draft: false }],
  ])("%j runs in the engine", (table, keys) => {
    expect(modelOf(table)).toEqual({ gguf: "m.gguf", aliases: [], ...keys })
  })

  test.each([
    "--metrics",
    "--cpu-moe --override-tensor exps=CPU",
    "-ctk q8_0",
    "-ctk q5_1 -ctv q5_1",
    "-ngl auto",
    "-c 0",
    "--threads",
    "-fa off",
    "-md small.gguf",
    "--embeddings --pooling last",
  ])("with %s it becomes a command that ends in those flags", (args) => {
    expect(modelOf(withArgs(args)).command.join(" ")).toBe(
      `llama-server --model {gguf} --mmproj {mmproj} --jinja ${args} --host 127.0.0.1 --port {port}`,
    )
  })

  const OWN_BUILD = `${GGUF}\nengine = "llama-server"\nserver_path = 'C:\\new\\server.exe'\naliases = ["a"]\npin = true
    context = 4096\nparallel = 2\nkv_type = "q8_0"\ntop_k = 20\nthinking = false\nchat_template = "t.jinja"\ndraft = true`

  test("with a build of its own it becomes a command, whose flags say what its keys did", () => {
    const { command, ...rest } = modelOf(OWN_BUILD)
    expect(rest).toEqual({
      gguf: "m.gguf",
      aliases: ["a"],
      pin: true,
      preset: "llama-server",
      context: 4096,
      parallel: 2,
    })
    expect(command.join(" ")).toBe(
      "C:\\new\\server.exe --model {gguf} --mmproj {mmproj} --jinja --ctx-size 8192 --parallel 2 --top-k 20 " +
        '--cache-type-k q8_0 --cache-type-v q8_0 --chat-template-file t.jinja --chat-template-kwargs {"enable_thinking":false} ' +
        "--host 127.0.0.1 --port {port}",
    )
  })

  test("as a command it reports no window that its flags overrule", () => {
    expect(modelOf(withArgs("--metrics -c 8192", "context = 4096"))).not.toHaveProperty("context")
  })

  test.each([OWN_BUILD, withArgs("-ts 3,1 -ngl 9", "gpu_layers = 1"), `${GGUF}\nengine = "embedded"`])(
    "the edit that is advised for %j gives the same model, and no more advice",
    (table) => {
      const [, removed, added = ""] = /remove (.*?)(?:, and set: (.*))?$/.exec(read(table).notices[0].edit)
      const lines = added.split("; ")
      const replaced = [...removed.split(", "), ...lines.map((line) => line.split(" ")[0])]
      const kept = table.split("\n").filter((line) => !replaced.includes(line.trim().split(" ")[0]))
      const edited = read([...kept, ...lines].join("\n"))
      expect([edited.models.get("m"), edited.notices]).toEqual([modelOf(table), []])
    },
  )

  test("a wrong value is still named, and the Worker reads past the keys", () => {
    expect(() => read(`${GGUF}\nengine = "lama-server"`)).toThrow(
      /models.m.engine: .*did you mean "llama-server"/,
    )
    expect(read(OWN_BUILD, true).models.get("m")).not.toHaveProperty("command")
  })
})
