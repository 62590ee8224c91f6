import { expect, test } from "vitest"
import { openai } from "../support/clients.js"
import { commandToml } from "../support/commands.js"
import { user } from "../support/engine.js"
import { keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

test("a machine's command is started through the tunnel, and keeps the Worker's keys apart", async () => {
  const worker = await startWorker({
    DRAGOMAN_TUNNEL_TOKEN: TOKEN,
    KEY_ann: "key-of-ann",
    KEY_bob: "key-of-bob",
    DRAGOMAN_CONFIG: keyTable("ann") + keyTable("bob"),
  })
  const machine = await startMachine(worker, commandToml("m"))
  expect(machine.program.output).not.toContain("Loaded m")
  const cached = []
  for (const name of ["ann", "ann", "bob", "bob"]) {
    const client = openai(worker.url).withOptions({ apiKey: `key-of-${name}` })
    const { usage } = await client.chat.completions.create({ model: "m", messages: [user("Hi")] })
    cached.push(usage.prompt_tokens_details.cached_tokens)
  }
  expect(cached).toEqual([0, 9, 0, 9])
})
