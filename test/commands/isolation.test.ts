import { setImmediate as tick } from "node:timers/promises"
import { describe, expect, test } from "vitest"
import { isolationOf } from "../../src/commands/isolation.js"
import { Slots } from "../../src/commands/slots.js"
import { Turns } from "../../src/commands/turns.js"
import { checkCommandModel } from "../../src/config/command.js"
import { askCommand, commandToml, TWO_KEYS } from "../support/commands.js"
import { serve } from "../support/server.js"

const { signal } = new AbortController()

describe("with two keys", async () => {
  const { ann, bob, env, toml } = TWO_KEYS
  const server = await serve(
    toml +
      commandToml("salted", ["--salts"], 'preset = "vllm"\nmemory_gb = 0') +
      commandToml("plain") +
      commandToml("shared", [], "share_cache = true\nmemory_gb = 0"),
    { env },
  )
  async function askInTurn(model, ...callers) {
    const answers = []
    for (const [key, fields] of callers) answers.push(await askCommand(server, model, fields, key))
    return {
      cached: answers.map(({ cached }) => cached),
      starts: new Set(answers.map(({ pid }) => pid)).size,
    }
  }

  test("a server that takes a salt gets one for each key, which no client can choose", async () => {
    const annsSalt = { cache_salt: (await askCommand(server, "salted", {}, ann)).body.cache_salt }
    expect(
      await askInTurn("salted", [bob, annsSalt], [bob], [ann], [bob], [ann, { cache_salt: "new" }]),
    ).toEqual({
      cached: [0, 0, 9, 9, 0],
      starts: 1,
    })
  })

  test("any other is restarted when the key changes, but not for an embedding", async () => {
    expect(await askInTurn("plain", [ann], [ann], [bob], [bob], [ann])).toEqual({
      cached: [0, 9, 0, 9, 0],
      starts: 3,
    })
    await server.json("/v1/embeddings", { model: "plain", input: "Hi" }, bob)
    expect(server.program.output.match(/Restarted plain for another key/g)).toHaveLength(2)
  })

  test("share_cache turns that off", async () => {
    expect(await askInTurn("shared", [ann], [bob])).toEqual({ cached: [0, 9], starts: 1 })
  })
})

test.each([
  [{ command: ["C:\\llama\\llama-server.exe"] }, "slots"],
  [{ command: ["llama-server", "--cache-ram", "0"] }, "slots"],
  [{ command: ["llama-server", "-cram", "4096"] }, "restart"],
  [{ command: ["llama-server", "--embeddings"] }, "restart"],
  [{ command: ["llama-server"], pass_env: ["LLAMA_ARG_RERANKING"] }, "restart"],
  [{ command: ["llama-server"], protocol: "anthropic" }, "restart"],
  [{ command: ["docker", "run", "llama-server"], preset: "llama-server" }, "restart"],
  [{ command: ["ollama", "serve"] }, "restart"],
  [{ command: ["vllm", "serve"] }, "salt"],
  [{ command: ["mine"], quirks: { accepts: ["cache_salt"] } }, "salt"],
])("%j keeps keys apart by %s", (table, isolation) => {
  expect(isolationOf(checkCommandModel({ ...table, env: { PORT: "{port}" } }, "", ""))).toBe(isolation)
})

describe("turns", () => {
  function setUp() {
    const events = []
    const turns = new Turns(async () => void events.push("emptied"))
    const enter = (owner, access = "reads", hangUp = signal) =>
      turns.enter({ owner, access }, hangUp).then(() => events.push(owner))
    return { events, turns, enter }
  }

  test("another key waits for the running requests, and later ones do not overtake it", async () => {
    const { events, turns, enter } = setUp()
    for (const owner of ["a", "a", "b", "a"]) void enter(owner)
    for (const expected of ["a a", "a a", "a a emptied b", "a a emptied b emptied a"]) {
      await tick()
      expect(events.join(" ")).toBe(expected)
      turns.leave()
    }
  })

  test("another key's embedding enters at once, and its text is gone before the next prompt", async () => {
    const { events, turns, enter } = setUp()
    for (const [owner, access] of [["a"], ["b", "none"], ["a"], ["b", "writes"], ["a"]]) {
      await enter(owner, access)
      turns.leave()
    }
    expect(events.join(" ")).toBe("a b a b emptied a")
  })

  test("a key that hangs up while it waits holds nobody up, and empties nothing", async () => {
    const { events, enter } = setUp()
    const hangUp = new AbortController()
    await enter("a")
    const waiting = enter("b", "reads", hangUp.signal)
    await tick()
    hangUp.abort()
    await expect(waiting).rejects.toThrow("aborted")
    await enter("a")
    expect(events).toEqual(["a", "a"])
  })
})

describe("slots", () => {
  async function use(slots, owner, conversation, isRefused = false) {
    const { id, isOwn, filled, release } = await slots.take(owner, conversation, signal)
    if (!isRefused) filled()
    release()
    return `${id}${isOwn ? " reused" : ""}`
  }

  test("a conversation returns to its slot, which another key never reuses", async () => {
    const slots = new Slots(2)
    const taken = []
    for (const [owner, conversation] of ["a1", "b1", "b1", "a1", "a2", "b1"])
      taken.push(await use(slots, owner, conversation))
    expect(taken).toEqual(["0", "1", "1 reused", "0 reused", "1", "0"])
  })

  test("a refused request does not make the last key's prompt its own", async () => {
    const slots = new Slots(1)
    await use(slots, "a", 1)
    await use(slots, "b", 1, true)
    expect(await use(slots, "b", 1)).toBe("0")
  })

  test("a request waits while every slot is busy", async () => {
    const slots = new Slots(1)
    const first = await slots.take("a", 1, signal)
    const second = use(slots, "b", 1)
    expect(await Promise.race([second, tick("waiting")])).toBe("waiting")
    first.release()
    expect(await second).toBe("0")
  })

  test("a request that hangs up stops waiting at once", async () => {
    const slots = new Slots(1)
    const hangUp = new AbortController()
    await slots.take("a", 1, signal)
    const waiting = slots.take("b", 1, hangUp.signal)
    hangUp.abort()
    await expect(waiting).rejects.toThrow("aborted")
  })
})
