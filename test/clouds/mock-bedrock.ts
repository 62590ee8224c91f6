import { text } from "node:stream/consumers"
import { crc32 } from "node:zlib"
import { listen, TURN, TURNS } from "../support/provider.js"
import { awsClient } from "./aws-client.js"
import { converseFault } from "./converse-rules.js"

export const CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
export const API_KEY = "bedrock-api-key-1"
export const KEYS = { accessKeyId: "AKIDEXAMPLE", secretAccessKey: "long/lived+secret" }
export const SESSION = {
  accessKeyId: "ASIAEXAMPLE",
  secretAccessKey: "short/lived+secret",
  sessionToken: "session+token==",
}

/** One frame of AWS's event stream, written out here so that it does not depend on the library under test. */
export function frame(name, payload, kind = "event") {
  const headers = Buffer.concat(
    Object.entries({
      [`:${kind}-type`]: name,
      ":content-type": "application/json",
      ":message-type": kind,
    }).map(([key, value]) =>
      Buffer.from([key.length, ...Buffer.from(key), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  )
  // Bedrock pads every event.
  const body = Buffer.from(JSON.stringify({ ...payload, p: "abcdef" }))
  const uint32 = (number) => Buffer.from([24, 16, 8, 0].map((shift) => number >>> shift))
  const withChecksum = (...pieces) => Buffer.concat([...pieces, uint32(crc32(Buffer.concat(pieces)))])
  return withChecksum(
    withChecksum(uint32(headers.length + body.length + 16), uint32(headers.length)),
    headers,
    body,
  )
}

export const TURN_BLOCKS = [
  { reasoningContent: { reasoningText: { text: TURN.thinking, signature: "SEAL+/==" } } },
  { text: TURN.text },
  ...TURN.calls.map(([name, input], at) => ({ toolUse: { toolUseId: `tooluse_${at}`, name, input } })),
]

const METADATA = {
  usage: { inputTokens: 20, cacheReadInputTokens: 10, outputTokens: 20, totalTokens: 50 },
  metrics: { latencyMs: 7 },
}

function deltasOf({ text, toolUse, reasoningContent }) {
  if (text) return [...text].map((character) => ({ text: character }))
  // A call without arguments has one empty delta.
  if (toolUse) return [{ toolUse: { input: JSON.stringify(toolUse.input).replace(/^\{\}$/, "") } }]
  return Object.entries(reasoningContent.reasoningText ?? reasoningContent).map((field) => ({
    reasoningContent: Object.fromEntries([field]),
  }))
}

export function framesOf(content, stopReason) {
  const blocks = content.flatMap((block, contentBlockIndex) => {
    const { input: _, ...toolUse } = block.toolUse ?? {}
    return [
      ...(block.toolUse ? [frame("contentBlockStart", { contentBlockIndex, start: { toolUse } })] : []),
      ...deltasOf(block).map((delta) => frame("contentBlockDelta", { contentBlockIndex, delta })),
      frame("contentBlockStop", { contentBlockIndex }),
    ]
  })
  return [
    frame("messageStart", { role: "assistant" }),
    ...blocks,
    frame("messageStop", { stopReason }),
    frame("metadata", METADATA),
  ]
}

/** The `Authorization` header that AWS's SDK makes for a request as it arrived, over the headers that it names. */
async function sdkAuthorization({ method, url, headers }, body, credentials, signingService) {
  const signed = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(";")
  const signer = await awsClient("http://127.0.0.1", "", { credentials }).config.signer()
  const request = {
    method,
    path: url,
    body,
    headers: Object.fromEntries(signed.map((name) => [name, headers[name]])),
  }
  const options = {
    signingService,
    signingDate: new Date(headers["x-amz-date"].replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:")),
    signableHeaders: new Set(signed),
    unsignableHeaders: new Set(["x-amz-content-sha256"]),
  }
  return (await signer.sign(request, options)).headers.authorization
}

/** Bedrock's runtime in us-east-1, and under /anthropic its Messages endpoint. */
export async function mockBedrock() {
  const mock = {
    url: "",
    last: undefined,
    content: TURN_BLOCKS,
    stopReason: "tool_use",
    bytes: undefined,
    accounts: [KEYS, SESSION],
    refused: [],
  }

  async function denial(request, body, service) {
    const { authorization = "", "x-api-key": key, "x-amz-security-token": token } = request.headers
    if (!authorization.startsWith("AWS4")) {
      const valid = service === "bedrock" ? authorization === `Bearer ${API_KEY}` : key === API_KEY
      return valid ? undefined : "Authentication failed: Please make sure your API Key is valid."
    }
    const account = mock.accounts.find(({ accessKeyId }) =>
      authorization.includes(`Credential=${accessKeyId}/`),
    )
    if (!account || account.sessionToken !== token)
      return "The security token included in the request is invalid."
    if (
      /SignedHeaders=[^,]*host/.test(authorization) &&
      authorization === (await sdkAuthorization(request, body, account, service))
    )
      return undefined
    return `The request signature we calculated does not match. The canonical string was: x-amz-security-token:${token}`
  }

  mock.url = await listen(async (request, response) => {
    const sent = await text(request)
    const reply = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
    const isMessages = request.url === "/anthropic/v1/messages"
    const [, id, operation] = /^\/model\/([^/]+)\/(converse|converse-stream)$/.exec(request.url) ?? []
    if (!id && !isMessages) return reply(404, { message: "UnknownOperationException" })
    const denied = await denial(request, sent, isMessages ? "bedrock-mantle" : "bedrock")
    if (denied) {
      mock.refused.push(request.headers.authorization)
      return reply(403, { message: denied })
    }
    const body = JSON.parse(sent)
    mock.last = { path: request.url, headers: request.headers, body, text: sent }
    if (isMessages) return response.end(TURNS.anthropic)
    const fault = converseFault(decodeURIComponent(id), body)
    if (fault) return reply(400, { message: fault })
    const { content, stopReason } = mock
    if (operation === "converse")
      return reply(200, { output: { message: { role: "assistant", content } }, stopReason, ...METADATA })
    response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
    response.end(mock.bytes ?? Buffer.concat(framesOf(content, stopReason)))
  })
  return mock
}
