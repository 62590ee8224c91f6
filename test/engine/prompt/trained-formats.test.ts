import { expect, test } from "vitest"
import { trainedFormatOf } from "../../../src/engine/prompt/trained-formats.js"

const SMOLLM = "{{ 'You are a helpful AI assistant named SmolLM, trained by Hugging Face' }}"

test.each([
  ["SmolLM2-1.7B", { architecture: "llama", width: 2048, template: SMOLLM }, "smollm2"],
  ["SmolLM2-135M", { architecture: "llama", width: 576, template: SMOLLM }, undefined],
  [
    "another model of that width",
    { architecture: "llama", width: 2048, template: "{{ messages }}" },
    undefined,
  ],
  ["SmolLM3-3B", { architecture: "smollm3", width: 2048, template: SMOLLM }, "hermes"],
  ["LFM2-8B-A1B", { architecture: "lfm2moe", template: '{{ "List of tools: [" }}' }, "lfm2"],
])("%s gets the tool format that it was trained on, if any", (_, model, format) => {
  expect(trainedFormatOf(model)).toBe(format)
})
