import fc from "fast-check"
import { expect, test } from "vitest"
import { CALL_FORMATS } from "../../src/output/formats.js"
import { StopFilter } from "../../src/output/stop-filter.js"
import { THINKING_FORMATS } from "../../src/output/thinking-formats.js"
import { parseOutput } from "../support/parse.js"

const properties = {
  s: { type: "string" },
  n: { type: "integer" },
  either: { anyOf: [{ type: "string" }, { type: "null" }] },
  list: { $ref: "#/$defs/list" },
}
const tools = new Map([["f", { properties, required: ["s"], $defs: { list: { type: "array" } } }]])

function syntaxOf(name, more = {}) {
  return {
    thinking: THINKING_FORMATS[name] ?? THINKING_FORMATS.think,
    calls: { formats: [CALL_FORMATS[name]], tools },
    ...more,
  }
}

const hermes = (json) => `<tool_call>\n${json}\n</tool_call>`
const tagged = (values) =>
  `<tool_call>\n<function=f>\n${Object.entries(values)
    .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
    .join("")}</function>\n</tool_call>`

const SPACED_DSML = `<｜DSML｜ calls>
<｜DSML｜ invoke name="f">
<｜DSML｜ parameter name="n" string="false">1</｜DSML｜ parameter>
</｜DSML｜ invoke>
</｜DSML｜ calls>`

const CASES = [
  ["DeepSeek's tags with spaces", "deepseek-v4.1", SPACED_DSML, { calls: [["f", '{"n":1}']] }],
  [
    "Olmo's calls, one to a line",
    "olmo3",
    'Yes.<function_calls>f(s="a)", list=[true])\nf(s="b")</function_calls>',
    {
      text: "Yes.",
      calls: [
        ["f", '{"s":"a)","list":[true]}'],
        ["f", '{"s":"b"}'],
      ],
    },
  ],
  [
    "thinking that ends with the marker of a lower effort",
    "k2-horizon",
    "Hm.</ifm|think_fast>Yes",
    { reasoning: "Hm.", text: "Yes" },
    { startsThinking: true },
  ],
  ["thinking, then text", "hermes", "\n<think>\nHm.\n</think>\n\nYes. ", { reasoning: "Hm.", text: "Yes. " }],
  [
    "thinking that the prompt opened",
    "hermes",
    "Hm.</think>Yes",
    { reasoning: "Hm.", text: "Yes" },
    { startsThinking: true },
  ],
  [
    "tags inside an answer are text",
    "hermes",
    "Use <think> and </think>, if a <b",
    { text: "Use <think> and </think>, if a <b" },
  ],
  [
    "a call inside thinking that never closes",
    "hermes",
    `<think>So: ${hermes('{"name": "f", "arguments": {}}')}`,
    { reasoning: "So:", calls: [["f", "{}"]] },
  ],
  [
    "a mention of the syntax in thinking",
    "hermes",
    "<think>I use <tool_call> tags.</think>No",
    { reasoning: "I use <tool_call> tags.", text: "No" },
  ],
  [
    "a mention in a format whose name follows the marker",
    "glm",
    "The <tool_call>name form.",
    { text: "The <tool_call>name form." },
  ],
  [
    "arguments keep their source text",
    "hermes",
    hermes('{"name":"f","arguments":{"2":1,"1":12345678901234567890,"s":"}</tool_call>\\""}}'),
    { calls: [["f", '{"2":1,"1":12345678901234567890,"s":"}</tool_call>\\""}']] },
  ],
  [
    "arguments before the name",
    "hermes",
    hermes('{"arguments": {"n": 1}, "name": "f"}'),
    { calls: [["f", '{"n":1}']] },
  ],
  [
    "arguments as a string",
    "hermes",
    hermes('{"name": "f", "arguments": "{\\"n\\": 1}"}'),
    { calls: [["f", '{"n": 1}']] },
  ],
  ["no arguments", "hermes", hermes('{"name": "f"}'), { calls: [["f", "{}"]] }],
  ["JSON that is no call stays text", "hermes", '<tool_call>{"a": 1}', { text: '<tool_call>{"a": 1}' }],
  [
    "a tagged string keeps its spaces",
    "qwen3-coder",
    tagged({ s: "  x\n\n" }),
    { calls: [["f", '{"s":"  x\\n\\n"}']] },
  ],
  [
    "tagged values are typed by their schema",
    "qwen3-coder",
    tagged({ s: 7, n: 7, either: 7, list: "['a', True]" }),
    { calls: [["f", '{"s":"7","n":7,"either":"7","list":["a", true]}']] },
  ],
  [
    "a null is one where the schema allows it",
    "qwen3-coder",
    tagged({ either: "null", s: "null" }),
    { calls: [["f", '{"either":null,"s":"null"}']] },
  ],
  [
    "a tagged string may quote its closing tag",
    "qwen3-coder",
    tagged({ s: "a </parameter> b" }),
    { calls: [["f", '{"s":"a </parameter> b"}']] },
  ],
  [
    "Gemma's notation",
    "gemma4",
    '<|channel>thought\nHm<channel|><|tool_call>call:f{s:<|"|>a,"}<|"|>,list:[1,{k:true}]}<tool_call|>',
    { reasoning: "Hm", calls: [["f", '{"s":"a,\\"}","list":[1,{"k":true}]}']] },
  ],
  [
    "gpt-oss's channels",
    "gpt-oss",
    '<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>commentary<|message|>First.<|end|><|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"n":1}',
    { reasoning: "Hm", text: "First.", calls: [["f", '{"n":1}']] },
  ],
  [
    "gpt-oss's answer",
    "gpt-oss",
    "<|channel|>final<|message|>Yes<|spare|>",
    { text: "Yes" },
    { hidden: ["<|spare|>"] },
  ],
  [
    "Llama's bare JSON is a call only at the start",
    "llama3",
    'See {"name": "f", "parameters": {}}',
    { text: 'See {"name": "f", "parameters": {}}' },
  ],
  [
    "Llama's bare JSON must name a tool",
    "llama3",
    '{"name": "Ada", "parameters": 2}',
    { text: '{"name": "Ada", "parameters": 2}' },
  ],
  [
    "Qwen's call without its outer tag",
    "qwen3-coder",
    "Now.\n<function=f>\n<parameter=s>\na\n</parameter>\n</function>\n</tool_call>",
    { text: "Now.", calls: [["f", '{"s":"a"}']] },
  ],
  [
    "DeepSeek's call without its section",
    "deepseek-v4",
    '<｜DSML｜invoke name="f">\n<｜DSML｜parameter name="n" string="false">1</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
    { calls: [["f", '{"n":1}']] },
  ],
  [
    "a bare tag for an unknown tool",
    "qwen3-coder",
    "<function=g>\n</function>",
    { text: "<function=g>\n</function>" },
  ],
  [
    "a head that no arguments follow",
    "functionary",
    "<function=f> reads a file.",
    { text: "<function=f> reads a file." },
  ],
  ["a head at the end, for a tool that needs arguments", "glm", "<tool_call>f", { text: "<tool_call>f" }],
  [
    "parameters that are never closed",
    "qwen3-coder",
    "<tool_call>\n<function=f>\n<parameter=s>\na.txt\n<parameter=n>\n2\n</function>\n</tool_call>",
    { calls: [["f", '{"s":"a.txt","n":2}']] },
  ],
  [
    "a value that quotes tags",
    "qwen3-coder",
    tagged({ s: "<parameter=s> <parameter=x> </function> b" }),
    { calls: [["f", '{"s":"<parameter=s> <parameter=x> </function> b"}']] },
  ],
  [
    "plain quotes in Gemma's notation",
    "gemma4",
    `<|tool_call>call:f{s:'it's hi, you',"either":"a, \\"b\\"",list:['x',],}<tool_call|>`,
    { calls: [["f", `{"s":"it's hi, you","either":"a, \\"b\\"","list":["x"]}`]] },
  ],
  ["arguments beside the name", "hermes", hermes('{"name": "f", "s": "a"}'), { calls: [["f", '{"s":"a"}']] }],
  ["an empty list of calls", "smollm2", "<tool_call>[]</tool_call>None fits.", { text: "None fits." }],
  [
    "Python's notation",
    "lfm2",
    `<|tool_call_start|>[f(s='a\\n\\u00e9\\d', list=[{'k': True}, (1, None)]), f()]<|tool_call_end|>`,
    {
      calls: [
        ["f", '{"s":"a\\né\\\\d","list":[{"k":true},[1,null]]}'],
        ["f", "{}"],
      ],
    },
  ],
  [
    "a CDATA section",
    "minicpm5",
    '<function name="f"><param name="s"><![CDATA[a</param></function>]]></param></function>',
    { calls: [["f", '{"s":"a</param></function>"}']] },
  ],
  [
    "nested elements",
    "minimax-m3",
    '<tool_call>\n<invoke name="f"><s></s><list><item><k>1</k></item><item>x</item></list></invoke>\n</tool_call>'.replaceAll(
      "<",
      "]<]minimax[>[<",
    ),
    { calls: [["f", '{"s":"","list":[{"k":1},"x"]}']] },
  ],
  [
    "Functionary's messages",
    "functionary-v3.2",
    '>>>all\nTry:\n>>> print(1)\n>>>f\n{"n": 1}>>>f\n{}',
    {
      text: "Try:\n>>> print(1)",
      calls: [
        ["f", '{"n": 1}'],
        ["f", "{}"],
      ],
    },
  ],
]

test.each(CASES)("%s", (_, format, text, expected, more) => {
  for (const sizes of [[text.length], [1], [2, 5, 3]]) {
    expect(parseOutput(text, syntaxOf(format, more), sizes)).toEqual({
      reasoning: "",
      text: "",
      calls: [],
      ...expected,
    })
  }
})

test("among all formats, a call is read by the one whose arguments follow", () => {
  const syntax = { calls: { formats: Object.values(CALL_FORMATS), tools } }
  for (const text of [
    '<function=f>{"n":1}</function>',
    "<function_calls>f(n=1)</function_calls>",
    SPACED_DSML,
    "<function=f>\n<parameter=n>\n1\n</parameter>\n</function>",
  ])
    expect(parseOutput(text, syntax, [1])).toEqual({ reasoning: "", text: "", calls: [["f", '{"n":1}']] })
})

test("a call that is cut off is not closed", () => {
  const cutAt = (text) => parseOutput(text, syntaxOf("qwen3-coder"), [1], true).calls
  expect(cutAt("<tool_call>\n<function=f>\n<parameter=s>\nhal")).toEqual([["f", '{"s":"hal']])
  expect(cutAt("<tool_call>\n<function=f>\n<parameter=n>\n1\n</parameter>\n")).toEqual([["f", '{"n":1']])
})

const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 8 })

test("the result for any mix of markup does not depend on how the text is split", () => {
  const pieces = CASES.flatMap(([, , text]) => text.split(/(?=<)|(?<=>)/))
  const jumble = fc
    .array(fc.constantFrom(...pieces, " ", "\n"), { maxLength: 14 })
    .map((chosen) => chosen.join(""))
  fc.assert(
    fc.property(
      fc.constantFrom("hermes", "qwen3-coder", "gemma4", "gpt-oss", "glm", "llama3"),
      jumble,
      sizes,
      (format, text, lengths) => {
        expect(parseOutput(text, syntaxOf(format), lengths)).toEqual(parseOutput(text, syntaxOf(format)))
      },
    ),
    { seed: 1, numRuns: 2000 },
  )
})

test("text ends at the stop sequence that is complete first, however it arrives", () => {
  const word = (maxLength) => fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength: 1, maxLength })
  fc.assert(
    fc.property(fc.array(word(4), { maxLength: 6 }), fc.array(word(3), { maxLength: 3 }), (pieces, stops) => {
      const text = pieces.join("")
      const seen = [...text]
        .map((_, at) => text.slice(0, at + 1))
        .find((start) => stops.some((stop) => start.endsWith(stop)))
      const filter = new StopFilter(stops)
      const shown = pieces.map((piece) => filter.push(piece)).join("") + filter.flush()
      expect(shown + (filter.found ?? "")).toBe(seen ?? text)
    }),
    { seed: 1, numRuns: 500 },
  )
})
