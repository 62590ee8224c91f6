import type { Llama } from "node-llama-cpp"
import type { Render } from "../prompt/template.js"

// llama.cpp's Jinja has no C interface. This is the one private member of node-llama-cpp that is used.

interface WithBindings {
  _bindings: { AddonJinjaRenderer: new (source: string) => { render: Render } }
}

export function compileNativeTemplate(llama: Llama, source: string): Render {
  const renderer = new (llama as unknown as WithBindings)._bindings.AddonJinjaRenderer(source)
  return (variables) => renderer.render(variables)
}
