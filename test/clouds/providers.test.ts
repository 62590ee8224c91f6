import { ConverseCommand, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime"
import { beforeEach, describe, expect, test } from "vitest"
import { createDecoder } from "../../adapters/bedrock/event-stream.js"
import { anthropic, CLIENTS, openai } from "../support/clients.js"
import { TURN } from "../support/provider.js"
import { serve } from "../support/server.js"
import { startBareWorker } from "../support/worker.js"
import { awsClient, collect, says } from "./aws-client.js"
import { API_KEY, CLAUDE, frame, framesOf, KEYS, mockBedrock, TURN_BLOCKS } from "./mock-bedrock.js"
import { mockVertex } from "./mock-vertex.js"

const [bedrock, vertex] = await Promise.all([mockBedrock(), mockVertex()])
const awsTable = (name, preset, path, more = "") =>
  `[providers.${name}]\npreset = "${preset}"\nregion = "us-east-1"\nbase_url = "${bedrock.url}${path}"\nretries = 0\n${more}\n`
const toml = [
  awsTable("aws", "bedrock", ""),
  awsTable("keyed", "bedrock", "", 'api_key_env = "BEDROCK_KEY"'),
  awsTable("listed", "bedrock", "", 'api_key_env = ["REVOKED_KEY", "BEDROCK_KEY"]'),
  awsTable("profiles", "bedrock", "", 'issuer = "anthropic"'),
  awsTable("mantle", "bedrock-mantle", "/anthropic"),
  awsTable("keyed-mantle", "bedrock-mantle", "/anthropic", 'api_key_env = "BEDROCK_KEY"'),
  vertex.toml,
].join("")
const env = {
  AWS_ACCESS_KEY_ID: KEYS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: KEYS.secretAccessKey,
  BEDROCK_KEY: API_KEY,
  REVOKED_KEY: "a-revoked-key",
  GOOGLE_APPLICATION_CREDENTIALS: JSON.stringify(vertex.serviceAccount),
}
const server = await serve(toml, { env })
beforeEach(
  () => void Object.assign(bedrock, { content: TURN_BLOCKS, stopReason: "tool_use", bytes: undefined }),
)

const NOVA = "us.amazon.nova-2-lite-v1:0"
const LLAMA = "us.meta.llama3-3-70b-instruct-v1:0"
const MODELS = [
  [`aws/${CLAUDE}`, bedrock],
  [`keyed/${CLAUDE}`, bedrock],
  ["mantle/anthropic.claude-haiku-4-5", bedrock],
  ["keyed-mantle/anthropic.claude-haiku-4-5", bedrock],
  ["gcp/gemini-2.5-pro", vertex],
  ["gcp/claude-sonnet-4-5@20250929", vertex],
]
const tools = ["weather", "clock"].map((name) => ({
  name,
  description: "",
  parameters: { type: "object", properties: {} },
}))
const user = (content) => ({ role: "user", content })

async function checkToolLoop(url, ask, model, cloud, stream) {
  const { thinking, text, calls, usage, history } = await ask(url, { model, stream, tools })
  expect({ thinking, text, calls, usage }).toEqual({ ...TURN, usage: [30, 20] })
  await ask(url, { model, stream, tools, history })
  expect(cloud.last.text).toContain("RESULT")
  return cloud.last.text
}

describe.each(Object.entries(CLIENTS))("%s's SDK", (protocol, ask) => {
  test.each(MODELS)("runs a tool loop with thinking on %s", async (model, cloud) => {
    for (const stream of [false, true]) {
      const sent = await checkToolLoop(server.url, ask, model, cloud, stream)
      if (protocol !== "ollama") expect(sent).toContain("SEAL+/==")
    }
  })
})

test.each(MODELS.filter(([model]) => model.includes("claude")))(
  "%s gets a known price, and cache marks that the client did not ask for",
  async (model, cloud) => {
    const messages = [
      { role: "system", content: "Be brief. ".repeat(3000) },
      user("Hi"),
      { role: "assistant", content: "Hello" },
      user("More"),
    ]
    const { headers } = await server.json("/v1/chat/completions", { model, messages })
    expect(cloud.last.text).toMatch(/cachePoint|cache_control/)
    expect(Number(headers.get("x-dragoman-cost"))).toBeGreaterThan(0)
  },
)

test("all of them work on the Worker, which serves AWS's SDK too", async ({ onTestFinished }) => {
  const DRAGOMAN_CONFIG = `[[keys]]\nname = "me"\nkey_env = "KEY"\n${toml}`
  const worker = await startBareWorker({ ...env, DRAGOMAN_CONFIG, KEY: "dummy" })
  onTestFinished(worker.stop)
  for (const [model, cloud] of MODELS) await checkToolLoop(worker.url, CLIENTS.anthropic, model, cloud, true)
  // Some of these conversations begin on the revoked key.
  for (let count = 0; count < 12; count++)
    await openai(worker.url).chat.completions.create({
      model: `listed/${CLAUDE}`,
      messages: [user(`${count}`)],
    })
  expect(bedrock.refused).toEqual(["Bearer a-revoked-key"])
  const input = { modelId: `aws/${CLAUDE}`, messages: [says("Hi")] }
  const reply = await collect(await awsClient(worker.url).send(new ConverseStreamCommand(input)))
  expect(reply.output.message.content).toEqual(TURN_BLOCKS)
})

describe("Bedrock", () => {
  const ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/ab12"

  test.each([CLAUDE, ARN])("gets from us what it gets from AWS's SDK, signed alike: %s", async (modelId) => {
    const cachePoint = { cachePoint: { type: "default", ttl: "1h" } }
    const input = {
      system: [{ text: "Be brief, s'il vous plaît ✓" }, cachePoint],
      messages: [
        {
          role: "user",
          content: [{ image: { format: "png", source: { bytes: Buffer.from("png") } } }, { text: "Hi" }],
        },
        {
          role: "assistant",
          content: [
            { reasoningContent: { redactedContent: Buffer.from("opaque") } },
            ...TURN_BLOCKS.slice(0, 3),
          ],
        },
        {
          role: "user",
          content: [
            { toolResult: { toolUseId: "tooluse_0", content: [{ text: "No" }], status: "error" } },
            cachePoint,
          ],
        },
      ],
      toolConfig: {
        tools: [{ toolSpec: { name: "weather", inputSchema: { json: { type: "object" } } } }, cachePoint],
      },
      inferenceConfig: { maxTokens: 3000, stopSequences: ["END"] },
      additionalModelRequestFields: {
        thinking: { type: "enabled", budget_tokens: 1024 },
        anthropic_beta: ["x"],
      },
      guardrailConfig: { guardrailIdentifier: "g", guardrailVersion: "1" },
      requestMetadata: { team: "a" },
    }
    bedrock.content = TURN_BLOCKS.toSpliced(2, 1)
    // The mock refuses any signature but the one that the SDK's own signer makes for that request.
    const direct = await awsClient(bedrock.url, "", { credentials: KEYS }).send(
      new ConverseCommand({ modelId, ...input }),
    )
    const { path, body } = bedrock.last
    const ours = await awsClient(server.url).send(
      new ConverseCommand({ modelId: `profiles/${modelId}`, ...input }),
    )
    expect([bedrock.last.path, bedrock.last.body]).toEqual([path, body])
    expect(bedrock.last.headers.authorization).toMatch(
      /^AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE\/\d{8}\/us-east-1\/bedrock\//,
    )
    expect({ ...ours, $metadata: {} }).toEqual({ ...direct, $metadata: {} })
  })

  const mark = { cache_control: { type: "ephemeral" } }
  const pdf = {
    type: "document",
    title: "Q3 report.pdf",
    source: { type: "base64", media_type: "application/pdf", data: "JVBERg==" },
  }
  const call = (id) => ({
    role: "assistant",
    content: [{ type: "tool_use", id, name: "mcp.server/a b", input: {} }],
  })
  const AWKWARD = {
    "a history with calls and no tools": {
      messages: [
        user("Hi"),
        call("a"),
        user([
          { type: "tool_result", tool_use_id: "a", content: "Done" },
          { type: "text", text: "Sum up" },
        ]),
      ],
    },
    "a long id and an empty error": {
      tools: [{ name: "mcp.server/a b", input_schema: {} }],
      messages: [
        user("Hi"),
        call("x".repeat(90)),
        user([{ type: "tool_result", tool_use_id: "x".repeat(90), is_error: true }]),
      ],
    },
    "a call without its result": { messages: [user("Hi"), call("a"), user("Stop")] },
    "blank text, and the assistant first": {
      messages: [{ role: "assistant", content: "Hello" }, user(" "), user("Hi")],
    },
    "documents of one name, without text": { messages: [user([pdf, pdf])] },
    "an image's URL in an old turn": {
      messages: [
        user([{ type: "image", source: { type: "url", url: "https://example.com/a.png" } }]),
        { role: "assistant", content: "A" },
        user("B"),
      ],
    },
    "too many cache marks": {
      ...mark,
      tools: [{ name: "a", input_schema: {}, ...mark }],
      messages: [user([1, 2, 3, 4].map((at) => ({ type: "text", text: `${at}`, ...mark })))],
    },
    "every sampling setting": { temperature: 1.5, top_p: 0.5, top_k: 4 },
    "thinking with a forced call": {
      thinking: { type: "enabled", budget_tokens: 1024 },
      tools: [{ name: "a", input_schema: {} }],
      tool_choice: { type: "any" },
    },
    "a budget above the limit": { thinking: { type: "enabled", budget_tokens: 9000 }, temperature: 0.2 },
    "another vendor's thinking": {
      messages: [
        user("Hi"),
        {
          role: "assistant",
          content: [
            { type: "thinking", thinking: "Hm", signature: "" },
            { type: "text", text: "A" },
          ],
        },
        user("B"),
      ],
    },
  }

  describe.each([CLAUDE, "anthropic.claude-3-haiku-20240307-v1:0", NOVA, LLAMA, "openai.gpt-oss-120b-1:0"])(
    "%s",
    (id) => {
      test.each(Object.entries(AWKWARD))("takes %s", async (_, body) => {
        const reply = await server.json("/v1/messages", {
          model: `aws/${id}`,
          max_tokens: 4000,
          messages: [user("Hi")],
          ...body,
        })
        expect([reply.status, reply.body.error]).toEqual([200, undefined])
      })
    },
  )

  test.each([
    [CLAUDE, { thinking: { type: "enabled", budget_tokens: 2048 } }],
    [NOVA, { reasoningConfig: { type: "enabled", maxReasoningEffort: "low" } }],
    ["openai.gpt-oss-120b-1:0", { reasoning_effort: "low" }],
    ["us.openai.gpt-5.5", { reasoning: { effort: "low" } }],
    [LLAMA, undefined],
  ])("%s is asked to think in its own words", async (id, fields) => {
    const body = {
      model: `aws/${id}`,
      max_tokens: 4000,
      messages: [user("Hi")],
      thinking: { type: "enabled", budget_tokens: 2048 },
    }
    const { losses } = await server.json("/v1/messages", body)
    expect(bedrock.last.body.additionalModelRequestFields).toEqual(fields)
    if (!fields)
      expect(losses).toContainEqual({ path: "reasoning", action: "dropped", code: "unsupported-setting" })
  })

  test.each(["none", "xhigh"])("GPT gets the effort %s", async (effort) => {
    await server.json("/v1/responses", { model: "aws/us.openai.gpt-5.5", input: "Hi", reasoning: { effort } })
    expect(bedrock.last.body.additionalModelRequestFields).toEqual({ reasoning: { effort } })
  })

  test("Claude gets the beta flags that Converse knows, from either protocol", async () => {
    const flags = ["context-1m-2025-08-07", "new-flag"]
    const model = `aws/${CLAUDE}`
    await anthropic(server.url).beta.messages.create({
      model,
      max_tokens: 9,
      messages: [user("Hi")],
      betas: flags,
    })
    expect(bedrock.last.body.additionalModelRequestFields).toEqual({ anthropic_beta: [flags[0]] })
    const body = {
      messages: [user([{ text: "Hi" }])],
      additionalModelRequestFields: { anthropic_beta: flags },
    }
    await awsClient(server.url).send(new ConverseCommand({ modelId: model, ...body }))
    expect(bedrock.last.body.additionalModelRequestFields).toEqual({ anthropic_beta: [flags[0]] })
  })

  describe("a PDF", () => {
    const pdf = {
      type: "document",
      source: { type: "base64", media_type: "application/pdf", data: btoa("%PDF-1.4") },
    }
    const call = { role: "assistant", content: [{ type: "tool_use", id: "a", name: "read", input: {} }] }
    const result = user([{ type: "tool_result", tool_use_id: "a", content: [pdf] }])
    const cited = (text) => ({
      citationsContent: { content: [{ text }], citations: [{ title: "document" }] },
    })
    const citationsSent = () =>
      bedrock.last.body.messages.flatMap(({ content }) =>
        content.filter(({ document }) => document).map(({ document }) => document.citations),
      )
    const ask = (id, fields) =>
      server.json("/v1/messages", { model: `aws/${id}`, max_tokens: 9, messages: [user([pdf])], ...fields })

    test("is cited for Claude, so that it sees the pages, also from a tool's result", async () => {
      Object.assign(bedrock, { content: [{ text: "It says " }, cited("hello")], stopReason: "end_turn" })
      const { body } = await ask(CLAUDE, { messages: [user([pdf]), call, result] })
      expect(citationsSent()).toEqual([{ enabled: true }, { enabled: true }])
      expect(body.content.map(({ text }) => text).join("")).toBe("It says hello")
    })

    test("is still cited beside a schema, whose answer is one text", async () => {
      Object.assign(bedrock, {
        content: [{ text: '{"a":"' }, cited("b"), { text: '"}' }],
        stopReason: "end_turn",
      })
      const { body } = await ask(CLAUDE, {
        output_config: { format: { type: "json_schema", schema: { type: "object" } } },
      })
      expect([citationsSent(), body.content]).toEqual([
        [{ enabled: true }],
        [{ type: "text", text: '{"a":"b"}' }],
      ])
    })

    test("is not cited for another family, and is a loss for a Claude that cannot cite", async () => {
      await ask(NOVA)
      expect(citationsSent()).toEqual([undefined])
      const { losses } = await ask("anthropic.claude-3-haiku-20240307-v1:0")
      expect(losses).toContainEqual({ path: "document", action: "changed", code: "unsupported-field" })
    })
  })

  test("redacted thinking is the same text as at Anthropic", async () => {
    const redactedContent = btoa("Opaque+/==")
    Object.assign(bedrock, {
      content: [{ reasoningContent: { redactedContent } }, { text: "A" }],
      stopReason: "end_turn",
    })
    const body = { model: `aws/${CLAUDE}`, max_tokens: 9, messages: [user("Hi")] }
    const { content } = await anthropic(server.url).messages.stream(body).finalMessage()
    expect(content[0]).toEqual({ type: "redacted_thinking", data: "Opaque+/==" })
    await anthropic(server.url).messages.create({
      ...body,
      messages: [user("Hi"), { role: "assistant", content }, user("B")],
    })
    expect(bedrock.last.body.messages[1].content).toEqual(bedrock.content)
  })

  const good = framesOf([{ text: "Begun" }], "end_turn")
  const damaged = Buffer.from(good[1]).fill(0, 40, 41)
  test.each([
    [
      "throttling",
      [good[0], frame("throttlingException", { message: "Too many tokens" }, "exception")],
      429,
      /Too many tokens/,
    ],
    [
      "an overflow",
      [frame("validationException", { message: "Input is too long for requested model." }, "exception")],
      400,
      /too long/,
    ],
    ["a wrong checksum", [good[0], damaged], 502, /damaged.*checksum/],
    ["a frame without end", [Buffer.from("<html>Bad gateway</html>")], 502, /damaged/],
    ["a cut frame", [...good.slice(0, 3), good[3].subarray(0, 20)], undefined, /ended|incomplete|finish/i],
  ])("a stream with %s fails clearly", async (_, frames, status, message) => {
    bedrock.bytes = Buffer.concat(frames)
    const failure = await CLIENTS["openai-chat"](server.url, { model: `aws/${CLAUDE}`, stream: true }).catch(
      (error) => error,
    )
    expect([failure.status, failure.message]).toEqual([status, expect.stringMatching(message)])
  })

  test("frames are read wherever the network cuts them", () => {
    const bytes = Buffer.concat(framesOf(TURN_BLOCKS, "tool_use"))
    const whole = createDecoder()(bytes)
    expect(whole).toContain("Zürich")
    for (const size of [1, 2, 3, 5, 97, 1000]) {
      const decode = createDecoder()
      let text = ""
      for (let at = 0; at < bytes.length; at += size) text += decode(bytes.subarray(at, at + size))
      expect(text).toBe(whole)
    }
  })
})

describe("Vertex", () => {
  test.each([
    ["gemini-2.5-pro", 41],
    ["claude-sonnet-4-5@20250929", 42],
    ["endpoints/123", 41],
  ])("counts tokens for %s", async (id, input_tokens) => {
    expect(
      await anthropic(server.url).messages.countTokens({ model: `gcp/${id}`, messages: [user("Hi")] }),
    ).toEqual({ input_tokens })
  })

  test("embeds", async () => {
    const { data, usage } = await openai(server.url).embeddings.create({
      model: "gcp/gemini-embedding-001",
      input: ["a", "bcd"],
      dimensions: 1,
    })
    expect([data.map(({ embedding }) => embedding), usage.prompt_tokens]).toEqual([[[1], [3]], 4])
    expect(vertex.last.body.parameters).toEqual({ outputDimensionality: 1 })
  })

  test.each([
    ["gemini-embedding-2", 3, 5, "google/models/gemini-embedding-2:embedContent"],
    ["intfloat/multilingual-e5-small-maas", 2, 5, "intfloat/models/multilingual-e5-small-maas:embedContent"],
    ["text-embedding-005", 300, 5, "google/models/text-embedding-005:predict"],
    ["text-embedding-005", 30, 4000, "google/models/text-embedding-005:predict"],
  ])("embeds with %s %i texts of %i characters", async (id, length, size, path) => {
    const input = Array.from({ length }, (_, at) => "x".repeat(size + at))
    const { body } = await server.json("/v1/embeddings", { model: `gcp/${id}`, input })
    expect(body.data.map(({ embedding }) => embedding[0])).toEqual(input.map((text) => text.length))
    expect([body.usage.prompt_tokens, vertex.last.path]).toEqual([2 * length, expect.stringContaining(path)])
  })

  test.each([
    [
      "deepseek-ai/deepseek-v3.2-maas",
      "/endpoints/openapi/chat/completions",
      "deepseek-ai/deepseek-v3.2-maas",
    ],
    ["publishers/xai/models/grok-4.7", "/endpoints/openapi/chat/completions", "xai/grok-4.7"],
    ["gemma-4-26b-a4b-it-maas", "/endpoints/openapi/chat/completions", "google/gemma-4-26b-a4b-it-maas"],
    ["codestral-2@001", "/publishers/mistralai/models/codestral-2@001:", "codestral-2"],
    ["mistralai/mistral-medium-3", "/publishers/mistralai/models/mistral-medium-3:", "mistral-medium-3"],
    ["endpoints/123", "/endpoints/123:", undefined],
    ["projects/other/locations/eu/endpoints/123", "/my-project/locations/global/endpoints/123:", undefined],
  ])("runs a tool loop with %s at its own path", async (id, path, name) => {
    for (const stream of [false, true])
      await checkToolLoop(server.url, CLIENTS.anthropic, `gcp/${id}`, vertex, stream)
    expect([vertex.last.path, vertex.last.body.model]).toEqual([expect.stringContaining(path), name])
  })

  test("estimates the tokens of a model that has no route for counting", async () => {
    const { losses } = await server.json("/v1/messages/count_tokens", {
      model: "gcp/xai/grok-4.7",
      messages: [user("Hi")],
    })
    expect(losses).toEqual([{ path: "input_tokens", action: "changed", code: "estimated" }])
  })

  test("leaves Claude its own tools, and gives them to another model as functions", async () => {
    const body = { max_tokens: 9, messages: [user("Hi")], tools: [{ type: "bash_20250124", name: "bash" }] }
    await anthropic(server.url).messages.create({ model: "gcp/claude-sonnet-4-5", ...body })
    expect(vertex.last.body.tools).toEqual(body.tools)
    await anthropic(server.url).messages.create({ model: "gcp/xai/grok-4.7", ...body })
    expect(vertex.last.body.tools).toMatchObject([{ type: "function", function: { name: "bash" } }])
  })

  test("takes a tool whose parameters are {}", async () => {
    const tools = [{ type: "function", function: { name: "now", parameters: {} } }]
    await openai(server.url).chat.completions.create({
      model: "gcp/gemini-2.5-pro",
      messages: [user("Hi")],
      tools,
    })
    expect(vertex.last.body.tools[0].functionDeclarations[0].parametersJsonSchema.type).toBe("object")
  })

  test("gets the beta flags that it knows, also to count tokens", async () => {
    const { messages } = anthropic(server.url).beta
    const body = { model: "gcp/claude-sonnet-4-5", messages: [user("Hi")], betas: ["new-flag", "known"] }
    expect(await messages.countTokens(body)).toEqual({ input_tokens: 42 })
    await messages.create({ ...body, max_tokens: 9 })
    expect(vertex.last.headers["anthropic-beta"]).toBe("known")
  })

  test("gets results in the order of their calls, since it takes no ids", async () => {
    const tool_calls = ["a", "b"].map((id) => ({
      id,
      type: "function",
      function: { name: "read", arguments: "{}" },
    }))
    const results = ["b", "a"].map((id) => ({ role: "tool", tool_call_id: id, content: id }))
    await openai(server.url).chat.completions.create({
      model: "gcp/gemini-2.5-pro",
      messages: [user("Hi"), { role: "assistant", tool_calls }, ...results],
    })
    expect(vertex.last.body.contents[2].parts.map((part) => part.functionResponse.response.output)).toEqual([
      "a",
      "b",
    ])
  })
})
